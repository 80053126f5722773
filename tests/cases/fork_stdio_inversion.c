/* fork takes the lock of the list of streams after the allocator's handler has run. That does not
   deadlock with fflush(NULL), which holds the list and waits for a stream, while the stream's
   holder allocates. The child can use streams too. */
#include "case.h"

static FILE *stream;
static sem_t locked;

static void *allocate_under_stream_lock(void *argument) {
    flockfile(stream);
    sem_post(&locked);
    usleep(100000); /* until the flusher and fork are both waiting */
    use_sizes_up_to(8 * MIB);
    funlockfile(stream);
    return argument;
}

static void *flush_all(void *argument) {
    fflush(NULL);
    return argument;
}

int main(void) {
    watchdog(PATIENCE);
    sem_init(&locked, 0, 0);
    stream = fopen("/dev/null", "w");
    REQUIRE(stream);
    for (int round = 0; round < 4; round++) {
        /* The first round forks before there is any thread, when glibc takes no locks itself. */
        pthread_t holder, flusher;
        if (round) {
            holder = start_thread(allocate_under_stream_lock, NULL);
            sem_wait(&locked);
            flusher = start_thread(flush_all, NULL);
            usleep(30000);
        }
        int status;
        pid_t child = fork();
        if (child == 0) {
            watchdog(PATIENCE);
            pthread_join(start_thread(flush_all, NULL), NULL);
            _exit(0);
        }
        CHECK(waitpid(child, &status, 0) == child && status == 0);
        if (round) pthread_join(holder, NULL), pthread_join(flusher, NULL);
        pthread_join(start_thread(flush_all, NULL), NULL);
    }
    return verdict();
}
