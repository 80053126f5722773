/* The first allocation may come from inside pthread_atfork, whose table outgrows its static room
   with its lock held. The allocator must not register its own handlers from there. */
#include "case.h"

static int calls;

static void handler(void) {
    free(filled(100));
    calls++;
}

BEFORE_CONSTRUCTORS(earliest) {
    watchdog(PATIENCE);
    for (int i = 0; i < 100; i++) pthread_atfork(handler, handler, handler);
}

int main(void) {
    CHECK(child_allocates());
    CHECK(calls == 200);
    return verdict();
}
