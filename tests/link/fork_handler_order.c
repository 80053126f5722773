/* fork does not deadlock when a library's handler waits for a thread that allocates or opens a
   stream, however early that library has started. */
#include "cases/case.h"

void work_during_fork(void (*ready)(void), void (*work)(void));

static sem_t locked;

static void ready(void) { sem_post(&locked); }

static void work(void) {
    use_sizes_up_to(64 * MIB);
    fclose(fopen("/dev/null", "w"));
}

static void *body(void *argument) {
    work_during_fork(ready, work);
    return argument;
}

int main(void) {
    watchdog(20);
    sem_init(&locked, 0, 0);
    pthread_t thread = start_thread(body, NULL);
    sem_wait(&locked);
    CHECK(child_allocates());
    pthread_join(thread, NULL);
    return verdict();
}
