/* Stands for a service. It does what each line of its input says, and answers with a line. */
#include <tarn/tarn.h>

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef DEFAULTS
const char *tarn_default_options = DEFAULTS;
#endif

enum { MIB = 1 << 20, BLOCK = 1024, DESCRIPTORS = 400 };

static void *volatile kept;

__attribute__((noinline)) static void hold(long mib) {
    for (long i = 0; i < mib * MIB / BLOCK; i++) kept = memset(malloc(BLOCK), 1, BLOCK); // hold
}

__attribute__((noinline)) static void leak(long mib) {
    for (long i = 0; i < mib * MIB / 200; i++) kept = memset(malloc(200), 2, 200); // leak
}

__attribute__((noinline)) static void *wrapper(size_t size) {
    return kept = memset(malloc(size), 4, size); // wrapper
}

__attribute__((noinline)) static void hold_through_wrapper(long mib) {
    for (long i = 0; i < mib * MIB / BLOCK; i++) {
        wrapper(BLOCK);     // major caller
        wrapper(BLOCK / 2); // minor caller
    }
}

/* As redis does. */
static void set_title(const char *title) {
    char *words = program_invocation_name;
    size_t length = strlen(words);
    memset(words, 0, length);
    snprintf(words, length, "%s  ", title);
}

/* Tarn keeps what a program has needed twice. */
static void spike(long mib) {
    for (int round = 0; round < 3; round++) {
        void **last = NULL;
        for (long i = 0; i < mib * MIB / BLOCK; i++) {
            void **block = memset(malloc(BLOCK), 3, BLOCK);
            *block = last, last = block;
        }
        for (void **next; last; last = next) next = *last, free(last);
    }
}

static void make_owners(const char *name) {
    tarn_pool *pool = tarn_pool_create(64, &(tarn_pool_options){.name = name, .shared = true});
    for (int i = 0; i < 1000; i++) kept = tarn_pool_alloc(pool);
    kept = tarn_arena_alloc(tarn_arena_create(&(tarn_arena_options){.name = name}), 4096);
    kept = tarn_heap_alloc(tarn_heap_create(&(tarn_heap_options){.name = name}), 1024);
}

static void write_metrics(const char *path) {
    static char text[MIB];
    FILE *file = fopen(path, "w");
    fwrite(text, 1, tarn_stats_metrics(text, sizeof text), file);
    fclose(file);
}

/* As a daemon does. Every number is then one end of a pair of sockets, with a byte to read. */
static void reuse_descriptors(void) {
    for (int file = 3; file < 1024; file++) close(file);
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair) || write(pair[0], "x", 1) != 1 ||
        write(pair[1], "x", 1) != 1)
        abort();
    for (int file = 3; file < DESCRIPTORS; file++)
        if (file != pair[0] && file != pair[1]) dup2(pair[0], file);
}

static long count_harmed_descriptors(void) {
    long harmed = 0;
    char bytes[8];
    for (int file = 3; file < DESCRIPTORS; file++)
        harmed += recv(file, bytes, sizeof bytes, MSG_PEEK | MSG_DONTWAIT) != 1;
    return harmed;
}

/* The child takes the input over, and the parent waits for it. */
static void hand_over_to_child(void) {
    int status;
    if (fork()) _exit(wait(&status) < 0 || status);
}

/* The child prepares for exec as programs do, and then reports how many threads it has. */
static long count_threads_before_exec(void) {
    struct stat tasks;
    int status;
    if (fork() == 0) {
        for (int i = 0; i < 50; i++) kept = strdup("an argument or a variable of the environment");
        _exit(stat("/proc/self/task", &tasks) ? 0 : (int)tasks.st_nlink - 2);
    }
    wait(&status);
    return WEXITSTATUS(status);
}

static void *serve(void *unused);

static long obey(const char *verb, const char *rest) {
    long number = strtol(rest, NULL, 10);
    pthread_t thread;
    if (!strcmp(verb, "hold")) hold(number);
    if (!strcmp(verb, "leak")) leak(number);
    if (!strcmp(verb, "wrapped")) hold_through_wrapper(number);
    if (!strcmp(verb, "title")) set_title(rest);
    if (!strcmp(verb, "spike")) spike(number);
    if (!strcmp(verb, "owners")) make_owners(rest);
    if (!strcmp(verb, "metrics")) write_metrics(rest);
    if (!strcmp(verb, "reuse")) reuse_descriptors();
    if (!strcmp(verb, "fork")) hand_over_to_child();
    if (!strcmp(verb, "harmed")) return count_harmed_descriptors();
    if (!strcmp(verb, "spawn")) return count_threads_before_exec();
    if (!strcmp(verb, "configure")) return tarn_configure(rest) ? errno : 0;
    if (!strcmp(verb, "allocated")) return (long)tarn_stats_usage().allocated;
    if (!strcmp(verb, "secure")) return (long)getauxval(AT_SECURE);
    if (!strcmp(verb, "seteuid")) return seteuid((uid_t)number);
    if (!strcmp(verb, "pthread_exit") && !pthread_create(&thread, NULL, serve, NULL))
        pthread_exit(NULL);
    return getpid();
}

static void *serve(void *unused) {
    char line[4096], *rest;
    printf("%d\n", getpid());
    while (!fflush(stdout) && fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = 0;
        rest = line;
        const char *verb = strsep(&rest, " ");
        printf("%ld\n", obey(verb, rest ? rest : ""));
    }
    return unused;
}

int main(void) { return serve(NULL) != NULL; }
