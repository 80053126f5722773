/* Several threads may fork at once, a thread that never allocated may fork, and a child may fork
   again, while another thread trims the heap. */
#include "case.h"

#include <stdatomic.h>

enum { FORKERS = 4 };
static atomic_bool done;

static void *trim(void *argument) {
    while (!done) {
        use_sizes_up_to(MIB);
        malloc_trim(0);
    }
    return argument;
}

static void *fork_twice_over(void *argument) {
    for (int round = 0; round < 12; round++) {
        int status;
        pid_t child = fork();
        if (child == 0) {
            watchdog(PATIENCE);
            malloc_trim(0);
            _exit(!child_allocates());
        }
        REQUIRE(waitpid(child, &status, 0) == child && status == 0);
        use_sizes_up_to(64 * KIB);
    }
    return argument;
}

int main(void) {
    pthread_t forkers[FORKERS];
    watchdog(PATIENCE);
    pthread_t trimmer = start_thread(trim, NULL);
    for (int i = 0; i < FORKERS; i++) forkers[i] = start_thread(fork_twice_over, NULL);
    for (int i = 0; i < FORKERS; i++) pthread_join(forkers[i], NULL);
    done = true;
    pthread_join(trimmer, NULL);
    puts("all children clean");
    return 0;
}
