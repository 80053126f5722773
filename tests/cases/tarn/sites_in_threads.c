/* Survivors from a call site of their own hold little when four threads share the task, whether
   those then end or sleep. */
#include "sites.h"

enum { THREADS = 4 };
static pthread_barrier_t meeting;
static size_t block_size;

/* No thread frees before all have built. Tasks in turns would be a spike that repeats, whose pages
 * are kept. */
static pthread_barrier_t built;

static void free_together(void *block) {
    static _Thread_local bool waited;
    if (!waited) pthread_barrier_wait(&built);
    waited = true;
    free(block);
}

DEFINE_TASK(shared, malloc(size), free_together)

static void *work(void *stay) {
    pthread_barrier_wait(&meeting);
    shared_task(block_size, TASK_MIB * MIB / THREADS);
    pthread_barrier_wait(&meeting);
    if (stay) pause();
    return NULL;
}

static void run_threads(size_t size, bool stay) {
    pthread_t threads[THREADS];
    double base = anonymous_mib();
    watchdog(PATIENCE);
    block_size = size;
    pthread_barrier_init(&built, NULL, THREADS);
    pthread_barrier_init(&meeting, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++) threads[i] = start_thread(work, stay ? &meeting : NULL);
    pthread_barrier_wait(&meeting);
    pthread_barrier_wait(&meeting);
    for (int i = 0; i < THREADS && !stay; i++) pthread_join(threads[i], NULL);
    require_little_held(base, size);
}

static void threads_end(size_t size) { run_threads(size, false); }
static void threads_sleep(size_t size) { run_threads(size, true); }

int main(void) {
    CHECK_EACH(threads_end, site_sizes);
    CHECK_EACH(threads_sleep, site_sizes);
    return verdict();
}
