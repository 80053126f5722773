/* Fork handlers may allocate, even ones registered before the allocator's own, which
   therefore run while it holds its locks. */
#include "case.h"

static int calls;

static void handler(void) {
    for (size_t size = 8; size <= (8u << 20); size *= 4) free(filled(size));
    calls++;
}

static void child_handler(void) {
    alarm(1);
    handler();
}

BEFORE_CONSTRUCTORS(earliest) { pthread_atfork(handler, handler, child_handler); }

static void *park(void *arg) {
    free(filled(100));
    pause();
    return arg;
}

int main(void) {
    pthread_t t;
    int status = 1;
    watchdog(2);
    pthread_create(&t, NULL, park, NULL);
    pid_t child = fork();
    if (child < 0) return 2;
    if (child == 0) _exit(calls != 2);
    waitpid(child, &status, 0);
    printf("%d handler calls, child status %d\n", calls, status);
    return status != 0 || calls != 2;
}
