#include "tcache/orphans.h"

#include "base/compiler.h"

enum { NOTES = 509 }; /* a prime, since stacks lie at multiples of a power of two */

static struct note {
    _Atomic(const void *) thread;
    struct cache *cache; /* only for the thread at that address */
} notes[NOTES];

static struct note *note_for(const void *thread) { return &notes[(uintptr_t)thread % NOTES]; }

struct cache *orphans_note(const void *thread, struct cache *cache) {
    struct note *note = note_for(thread);
    const void *holder = NULL;
    if (!atomic_compare_exchange_strong(&note->thread, &holder, thread) && holder != thread)
        return NULL;
    struct cache *orphan = holder ? note->cache : NULL;
    note->cache = cache;
    return orphan;
}

void orphans_strike(const void *thread) {
    struct note *note = note_for(thread);
    if (load_relaxed(&note->thread) == thread)
        atomic_store_explicit(&note->thread, NULL, memory_order_release);
}

void orphans_forget(void) {
    for (struct note *note = notes; note < notes + NOTES; note++)
        if (load_relaxed(&note->thread)) store_relaxed(&note->thread, NULL);
}
