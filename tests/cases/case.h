/* What the cases share. A case is a whole program that knows an allocator only by the standard
 * functions. Its opening comment states the right behaviour, and its last line of output is what it
 * measured. It exits with 0 to pass, or with SKIPPED where the system cannot stage it.
 *
 * Measuring must not disturb the heap, so /proc is read without stdio streams. */
#ifndef TARN_TESTS_CASE_H
#define TARN_TESTS_CASE_H

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/times.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

enum { SKIPPED = 77, PATIENCE = 120 /* seconds before a case counts as hung */ };

/* Defines a function that runs before every constructor, the allocator's included. */
#define BEFORE_CONSTRUCTORS(name)                                                                  \
    static void name(void);                                                                        \
    __attribute__((section(".preinit_array"), used)) static void (*name##_entry)(void) = name;     \
    static void name(void)

/* Verdicts. A failed CHECK is counted for verdict(); a failed REQUIRE ends the case. */

#define CHECK(ok) check(ok, __LINE__, #ok)
#define REQUIRE(ok) ((ok) ? (void)0 : give_up(__LINE__, #ok))

static int checks, failures;

static inline void check(bool ok, int line, const char *text) {
    checks++;
    if (!ok) failures++, printf("line %d: %s\n", line, text);
}

static inline int verdict(void) {
    printf("%d of %d checks failed\n", failures, checks);
    return failures != 0;
}

__attribute__((noreturn)) static inline void give_up(int line, const char *text) {
    printf("line %d: %s\n", line, text);
    fflush(stdout);
    _exit(1);
}

__attribute__((noreturn)) static inline void skip(const char *reason) {
    printf("skipped: %s\n", reason);
    fflush(stdout);
    _exit(SKIPPED);
}

static struct {
    unsigned seconds;
    clock_t limit, start, last; /* in ticks of processor time */
} watched;

static inline clock_t processor_ticks(void) {
    struct tms used;
    times(&used);
    return used.tms_utime + used.tms_stime;
}

static inline void on_alarm(int number) {
    (void)number;
    clock_t now = processor_ticks();
    if (now - watched.last <= watched.limit / 100 || now - watched.start >= watched.limit)
        _exit(write(STDOUT_FILENO, "hung\n", 5) == 5 ? 3 : 4);
    watched.last = now;
    alarm(watched.seconds);
}

/* Ends a case that has stood still for `limit` seconds, or has run for as long. Waiting for a
   processor on a busy machine does not count. */
static inline void watchdog(unsigned limit) {
    watched.seconds = limit;
    watched.limit = (clock_t)limit * sysconf(_SC_CLK_TCK);
    watched.start = watched.last = processor_ticks();
    signal(SIGALRM, on_alarm);
    alarm(limit);
}

/* Measures. */

/* The number after `label` in a small file of /proc. */
static inline double number_in(const char *path, const char *label) {
    char text[8192];
    int file = open(path, O_RDONLY);
    ssize_t length = read(file, text, sizeof text - 1);
    REQUIRE(length > 0);
    close(file);
    text[length] = 0;
    const char *found = strstr(text, label);
    REQUIRE(found);
    return strtod(found + strlen(label), NULL);
}

static inline size_t os_page(void) { return (size_t)sysconf(_SC_PAGESIZE); }
static inline double mib(size_t bytes) { return (double)bytes / (double)MIB; }
static inline double rss_mib(void) { return number_in("/proc/self/statm", " ") * mib(os_page()); }
static inline double peak_mib(void) { return number_in("/proc/self/status", "VmHWM:") / 1024; }

/* Exact, unlike the RSS, and without the pages of the program's code. */
static inline double anonymous_mib(void) {
    return number_in("/proc/self/smaps_rollup", "Anonymous:") / 1024;
}

/* What the system could not take back without swapping. */
static inline double unreclaimable_mib(void) {
    return anonymous_mib() - number_in("/proc/self/smaps_rollup", "LazyFree:") / 1024;
}

/* Linux keeps the whole of a huge page of which a part was purged, until memory runs short. It
 * counts those for the whole system, so a case that asks must be RUN_SERIAL. */
static inline double partly_purged_mib(void) {
    const char *path =
        "/sys/kernel/mm/transparent_hugepage/hugepages-2048kB/stats/nr_anon_partially_mapped";
    if (access(path, R_OK)) skip("this kernel does not count partly purged huge pages");
    return 2 * number_in(path, "");
}

static inline long page_faults(void) {
    struct rusage usage;
    REQUIRE(getrusage(RUSAGE_SELF, &usage) == 0);
    return usage.ru_minflt;
}

static inline int mapping_count(void) {
    char text[4096];
    int file = open("/proc/self/maps", O_RDONLY), lines = 0;
    for (ssize_t length; (length = read(file, text, sizeof text)) > 0;)
        while (length--) lines += text[length] == '\n';
    close(file);
    REQUIRE(lines > 0);
    return lines;
}

static inline double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Work for the heap. */

enum { FILL = 0x5a };

static inline unsigned next_random(unsigned *state) {
    *state = *state * 1664525u + 1013904223u;
    return *state >> 8;
}

static inline void shuffle(void **blocks, size_t count, unsigned seed) {
    for (size_t i = count - 1; i; i--) {
        size_t j = next_random(&seed) % (i + 1);
        void *kept = blocks[i];
        blocks[i] = blocks[j];
        blocks[j] = kept;
    }
}

static inline void *filled(size_t size) {
    void *block = malloc(size);
    REQUIRE(block);
    return memset(block, FILL, size);
}

static inline void *resized(void *block, size_t size) {
    void *moved = realloc(block, size);
    REQUIRE(moved);
    return moved;
}

static inline bool holds_only(const void *block, int byte, size_t size) {
    const unsigned char *bytes = (const unsigned char *)block;
    return bytes[0] == byte && memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* Fills `blocks`, then frees all but every `stride`th, which stay at their indexes. */
static inline void leave_survivors(void **blocks, size_t count, size_t size, size_t stride) {
    for (size_t i = 0; i < count; i++) blocks[i] = filled(size);
    for (size_t i = 0; i < count; i++)
        if (i % stride) free(blocks[i]);
}

/* Holds one block of each power of two up to `largest`, then checks and frees them. */
static inline void use_sizes_up_to(size_t largest) {
    void *blocks[32];
    int count = 0;
    for (size_t size = 1; size <= largest; size *= 2) blocks[count++] = filled(size);
    while (count--) {
        REQUIRE(holds_only(blocks[count], FILL, (size_t)1 << count));
        free(blocks[count]);
    }
}

/* Threads and processes. */

/* The stack is too small for a huge page, which would be counted against the heap. */
static inline pthread_t start_thread(void *(*body)(void *), void *argument) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 * KIB);
    REQUIRE(pthread_create(&thread, &attributes, body, argument) == 0);
    pthread_attr_destroy(&attributes);
    return thread;
}

/* Whether a forked child can use the heap. */
static inline bool child_allocates(void) {
    int status;
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        watchdog(PATIENCE);
        use_sizes_up_to(MIB);
        _exit(0);
    }
    return waitpid(child, &status, 0) == child && status == 0;
}

/* Runs `work` in a child that leaves no core and no error message, and returns its wait status. */
static inline int status_of(void (*work)(size_t), size_t argument) {
    int status;
    fflush(stdout);
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        struct rlimit none = {0, 0};
        setrlimit(RLIMIT_CORE, &none);
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
        work(argument);
        fflush(stdout);
        _exit(0);
    }
    REQUIRE(waitpid(child, &status, 0) == child);
    return status;
}

/* Counts a check for each size: `work` must pass its REQUIREs, in a child with a heap of its own.
 */
#define CHECK_EACH(work, sizes)                                                                    \
    for (size_t each = 0; each < COUNT_OF(sizes); each++)                                          \
    check(status_of(work, (sizes)[each]) == 0, __LINE__, #work)

/* Runs the case again, with one argument and these options, which other allocators ignore. */
static inline void restart_with_options(char **argv, const char *options) {
    REQUIRE(setenv("TARN_OPTIONS", options, 1) == 0);
    execl("/proc/self/exe", argv[0], "configured", (char *)NULL);
    give_up(__LINE__, "exec");
}

/* Runs the case again, with one argument, so that the allocator starts under a limit. */
static inline void restart_limited(char **argv, int resource, size_t bytes) {
    struct rlimit limit = {bytes, bytes};
    REQUIRE(setrlimit(resource, &limit) == 0);
    execl("/proc/self/exe", argv[0], "limited", (char *)NULL);
    give_up(__LINE__, "exec");
}

/* Loads the library that is built from this case's namesake in plugins/. */
static inline void *open_plugin(char **argv) {
    char path[4096];
    snprintf(path, sizeof path, "%s.so", argv[0]);
    void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!plugin) give_up(__LINE__, dlerror());
    return plugin;
}

#endif
