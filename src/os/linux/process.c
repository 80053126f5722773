/* The process and its threads on Linux. */
#include "os/process.h"

#include "os/linux/syscall.h"

#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <tarn/malloc.h>
#include <time.h>

#ifdef __GLIBC__
extern void *__libc_stack_end; // NOLINT(bugprone-reserved-identifier)

/* AT_BASE would not tell in a program that is run as `ld.so PROGRAM`. */
static bool has_loader(void) {
    const ElfW(Phdr) *segments = (const void *)getauxval(AT_PHDR);
    for (size_t i = getauxval(AT_PHNUM); i--;)
        if (segments[i].p_type == PT_INTERP) return true;
    return false;
}

/* Before glibc has set `environ`, the variables are where the kernel left them, past argv. */
static char **variables(void) {
    long *count = __libc_stack_end;
    return environ || !has_loader() ? environ : (char **)count + *count + 2;
}
#else
static char **variables(void) { return environ; }
#endif

/* Not getenv, which shells replace with one that works only once they have started; nor strncmp,
 * which tracers wrap with code that allocates. */
const char *os_environment(const char *name) {
    if (getauxval(AT_SECURE)) return NULL;
    for (char **variable = variables(); variable && *variable; variable++) {
        size_t same = 0;
        while (name[same] && name[same] == (*variable)[same]) same++;
        if (!name[same] && (*variable)[same] == '=') return *variable + same + 1;
    }
    return NULL;
}

/* Not defined here, not even weakly: a definition would hide one in a library that is loaded later.
 */
#pragma weak tarn_default_options

const char *os_default_options(void) { return &tarn_default_options ? tarn_default_options : NULL; }

int os_signal_named(const char *name) {
    static const struct {
        char name[7];
        unsigned char number;
    } signals[] = {{"HUP", SIGHUP},   {"INT", SIGINT},     {"QUIT", SIGQUIT},     {"USR1", SIGUSR1},
                   {"USR2", SIGUSR2}, {"ALRM", SIGALRM},   {"TERM", SIGTERM},     {"URG", SIGURG},
                   {"PROF", SIGPROF}, {"WINCH", SIGWINCH}, {"VTALRM", SIGVTALRM}, {"PWR", SIGPWR}};
    if (strncasecmp(name, "SIG", 3) == 0) name += 3;
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (strcasecmp(name, signals[i].name) == 0) return signals[i].number;
    for (int offset = 0; offset <= SIGRTMAX - SIGRTMIN; offset++) {
        char above[24], below[24];
        snprintf(above, sizeof above, offset ? "RTMIN+%d" : "RTMIN", offset);
        snprintf(below, sizeof below, offset ? "RTMAX-%d" : "RTMAX", offset);
        if (strcasecmp(name, above) == 0) return SIGRTMIN + offset;
        if (strcasecmp(name, below) == 0) return SIGRTMAX - offset;
    }
    return 0;
}

unsigned os_cpu_count(void) {
    unsigned long mask[128] = {0};
    unsigned count = 0;
    system_call(SYS_sched_getaffinity, 0, sizeof mask, mask);
    for (size_t i = 0; i < COUNT_OF(mask); i++)
        for (; mask[i]; mask[i] &= mask[i] - 1) count++;
    return count ? count : 1;
}

/* A main thread that has ended stays in the count, as a zombie. */
unsigned os_thread_count(void) {
    enum { FIELDS_AFTER_NAME = 18 };
    char text[512] = {0};
    long file = system_call(SYS_openat, AT_FDCWD, "/proc/self/stat", O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    system_call(SYS_read, file, text, sizeof text - 1);
    system_call(SYS_close, file);
    const char *field = strrchr(text, ')');
    bool zombie = field && field[2] == 'Z';
    for (unsigned i = 0; field && i < FIELDS_AFTER_NAME; i++) field = strchr(field + 1, ' ');
    return field ? (unsigned)strtoul(field, NULL, 10) - zombie : 0;
}

/* The C library makes its stack guard of these words, so neither is passed on by itself. */
uintptr_t os_random(void) {
    uint64_t words[2] = {0};
    const void *given = (const void *)getauxval(AT_RANDOM);
    if (given) __builtin_memcpy(words, given, sizeof words);
    return (uintptr_t)((words[0] ^ (uintptr_t)words) * (words[1] | 1) + words[1]);
}

uint32_t os_milliseconds(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint32_t)now.tv_sec * 1000 + (uint32_t)now.tv_nsec / 1000000;
}

enum { FUTEX_WAIT_PRIVATE = 128, FUTEX_WAKE_PRIVATE = 129 };

void os_wait(_Atomic uint32_t *word, uint32_t value, unsigned milliseconds) {
    long timeout[] = {(long)(milliseconds / 1000), (long)(milliseconds % 1000 * 1000000)};
    system_call(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, timeout);
}

void os_wake_one(_Atomic uint32_t *word) { system_call(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1); }

void os_sleep(unsigned milliseconds) {
    _Atomic uint32_t never_woken = 0;
    os_wait(&never_woken, 0, milliseconds);
}

static pthread_key_t exit_key;
static void (*_Atomic exit_hook)(void);

static void run_exit_hook(void *unused) {
    (void)unused;
    exit_hook();
}

void os_thread_on_exit(void (*hook)(void)) {
    if (pthread_key_create(&exit_key, run_exit_hook) == 0) exit_hook = hook;
}

void os_thread_watch(void) {
    int saved = errno;
    if (exit_hook) pthread_setspecific(exit_key, &exit_key);
    errno = saved;
}

static void *run_body(void *body) {
    ((void (*)(void))body)();
    return NULL;
}

bool os_thread_start(void (*body)(void)) {
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&thread, NULL, run_body, (void *)body) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started) pthread_detach(thread);
    return started;
}

void os_thread_name(const char *name) { system_call(SYS_prctl, PR_SET_NAME, name); }
