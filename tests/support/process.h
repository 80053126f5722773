/* Tests that look at a whole process: misuse in a child, and resident memory. */
#ifndef TARN_TESTS_PROCESS_H
#define TARN_TESTS_PROCESS_H

#include "support/test.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    int status;       /* as from waitpid */
    char said[16384]; /* the start of its standard error */
} child_result;

static inline child_result run_in_child(void (*body)(void)) {
    child_result result = {0};
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        signal(SIGSEGV, SIG_DFL); /* cmocka catches it */
        dup2(ends[1], STDERR_FILENO);
        body();
        _exit(0);
    }
    close(ends[1]);
    size_t used = 0;
    for (ssize_t got; (got = read(ends[0], result.said + used, sizeof result.said - 1 - used)) > 0;)
        used += (size_t)got;
    close(ends[0]);
    assert_int_equal(waitpid(child, &result.status, 0), child);
    return result;
}

/* Runs `misuse` in a child, which must abort with `words` in its message. */
static inline void assert_stops(void (*misuse)(void), const char *words) {
    child_result result = run_in_child(misuse);
    if (!strstr(result.said, words)) fail_msg("expected \"%s\" in \"%s\"", words, result.said);
    assert_true(WIFSIGNALED(result.status));
    assert_int_equal(WTERMSIG(result.status), SIGABRT);
}

static inline size_t resident_bytes(void) {
    char text[128] = {0}, *rest;
    int file = open("/proc/self/statm", O_RDONLY);
    assert_true(read(file, text, sizeof text - 1) > 0);
    close(file);
    strtoul(text, &rest, 10);
    return strtoul(rest, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE);
}

#endif
