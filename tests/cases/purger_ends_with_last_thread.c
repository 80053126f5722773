/* A process ends when its last thread does, after the main thread's pthread_exit. That holds with a
   purger too, and when some thread first allocated in its last round of key destructors. */
#include "case.h"

#include <limits.h>

static pthread_key_t key;

static void allocate_in_last_round(void *round) {
    if ((size_t)round < PTHREAD_DESTRUCTOR_ITERATIONS)
        pthread_setspecific(key, (void *)((size_t)round + 1));
    else
        free(filled(100));
}

static void *set_key(void *argument) {
    pthread_setspecific(key, (void *)1);
    return argument;
}

__attribute__((noreturn)) static void leave_by_pthread_exit(void) {
    static void *blocks[1000];
    leave_survivors(blocks, COUNT_OF(blocks), 32 * KIB, 100);
    REQUIRE(pthread_key_create(&key, allocate_in_last_round) == 0);
    pthread_join(start_thread(set_key, NULL), NULL);
    pthread_exit(NULL);
}

int main(int argc, char **argv) {
    if (argc > 1) leave_by_pthread_exit();
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) restart_with_options(argv, "purger");
    /* A purger may block every signal, so the child cannot keep its own watchdog. */
    int status;
    for (int tick = 0; tick < 1000; tick++, usleep(10000))
        if (waitpid(child, &status, WNOHANG) == child) {
            printf("wait status %d\n", status);
            return status != 0;
        }
    kill(child, SIGKILL);
    puts("the process lives on");
    return 1;
}
