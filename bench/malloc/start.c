/* malloc_start COUNT LIBRARY...: starts a short program COUNT times with each library preloaded, in
 * turns, and prints the median microseconds for each. With no argument, it is that program. */
#include "support.h"

#include <spawn.h>
#include <sys/wait.h>

enum { MOST_STARTS = 1000000 };

static uint64_t time_one_start(const char *library) {
    char preload[4200], *arguments[] = {"malloc_start", NULL}, *environment[] = {preload, NULL};
    if (snprintf(preload, sizeof preload, "LD_PRELOAD=%s", library) >= (int)sizeof preload)
        fail("a library's path is too long");
    pid_t child;
    int status;
    uint64_t start = nanoseconds();
    if (posix_spawn(&child, "/proc/self/exe", NULL, NULL, arguments, environment) ||
        waitpid(child, &status, 0) != child || status)
        fail("the short program failed");
    return nanoseconds() - start;
}

static int ascending(const void *a, const void *b) {
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

int main(int argc, char **argv) {
    if (argc == 1) {
        chain *held = NULL;
        for (size_t size = 16; size <= 4 * KIB; size *= 2) chain_add(&held, size);
        return !chain_free(&held);
    }
    char *end;
    size_t count = strtoul(argv[1], &end, 10), libraries = (size_t)argc - 2;
    if (count < 1 || count > MOST_STARTS || *end || !libraries) {
        fprintf(stderr, "usage: malloc_start COUNT LIBRARY..., with 1 to %d starts\n", MOST_STARTS);
        return 2;
    }
    uint64_t *times = must(calloc(count * libraries, sizeof *times));
    for (size_t turn = 0; turn < count; turn++)
        for (size_t i = 0; i < libraries; i++)
            times[i * count + turn] = time_one_start(argv[i + 2]);
    for (size_t i = 0; i < libraries; i++) {
        qsort(&times[i * count], count, sizeof *times, ascending);
        uint64_t median = times[i * count + count / 2];
        printf("%.1f\n", (double)median / 1000);
    }
    free(times);
    return 0;
}
