/* No allocator call is a cancellation point, so a thread with a cancellation pending never dies
   inside one, holding its locks. */
#include "case.h"

static bool finished;

static void *body(void *argument) {
    pthread_cancel(pthread_self());
    use_sizes_up_to(32 * MIB);
    malloc_trim(0);
    finished = true;
    pthread_testcancel();
    return argument;
}

int main(void) {
    void *result;
    watchdog(PATIENCE);
    pthread_join(start_thread(body, NULL), &result);
    CHECK(finished && result == PTHREAD_CANCELED);
    use_sizes_up_to(32 * MIB);
    return verdict();
}
