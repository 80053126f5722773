/* The calls that lead upwards from malloc: all that it knows of the layers above it. Each is made
 * with no lock held, and from inside no cache. */
#ifndef TARN_MALLOC_HOOKS_H
#define TARN_MALLOC_HOOKS_H

#include "sync/lock.h"

struct sampled_owner;
struct tarn_heap;

/* runtime/start.c */

extern INTERNAL _Atomic bool engine_started;
COLD void engine_start(void);

static inline void engine_ensure_started(void) {
    if (unlikely(!atomic_load_explicit(&engine_started, memory_order_acquire))) engine_start();
}

/* runtime/maintenance.c */

/* A thread has read the clock, and it has moved. */
void maintenance_by_clock(uint32_t now);

/* page_growth has moved. */
void maintenance_after_growth(void);

/* Call this when `size` bytes were refused, counting attempts from 0, and try again for as long as
 * it returns true. It gives back what it can, and then asks the program's callback. */
bool maintenance_make_room(size_t size, unsigned attempt);

/* runtime/background.c. A forked child's allocations decide whether it gets a thread. */

extern INTERNAL _Atomic bool background_is_deferred;
COLD void background_weigh_allocation(size_t size);

static inline void background_note_allocation(size_t size) {
    if (unlikely(load_relaxed(&background_is_deferred))) background_weigh_allocation(size);
}

/* heap/. As in general.h, for a block whose page has a private tag. */

void *private_allocate(struct tarn_heap *heap, size_t size, size_t alignment, bool zeroed);
void private_free(void *block, unsigned tag);
void *private_resize(void *block, size_t size);
bool private_resize_in_place(void *block, size_t size); /* of a large one */
size_t private_usable_size(const void *block);
void private_thread_end(void);

/* debug/. When `self.until_guard` has run out, the first sets it again, and may serve the
 * allocation from pages of its own, which have no tag. The last three are as in general.h, for such
 * a block. */

void *guarded_allocate(size_t size, size_t alignment, unsigned flags);
bool guarded_owns(const void *pointer);
void guarded_free(void *block);
void *guarded_resize(void *block, size_t size);
size_t guarded_usable_size(const void *block);

/* profile/. A sampler costs a hit nothing. It is shown each large block, and each small one at
 * which `self.until_sample` has run out, which it then sets again. It is shown the free of any
 * block that is large, private, or on a page that it has asked central_watch for. */
struct sampler {
    void (*consider)(void *block, size_t size);
    void (*forget)(void *block);
    void *(*resize)(void *block, size_t size); /* in place of general_resize */
    void (*forget_heap)(struct tarn_heap *);
    void (*each_lock)(void (*action)(struct lock *));
    void (*note_refusal)(size_t size);

    /* For pools and arenas, through runtime/sampled.h. */
    struct sampled_owner *(*open_owner)(const char *kind, const char *name);
    void (*consider_owned)(struct sampled_owner *, void *block, size_t size, uint64_t serial);
    void (*forget_owned)(struct sampled_owner *, void *block);
    void (*follow_owned)(struct sampled_owner *, void *from, void *to); /* or malloc's, with NULL */
    void (*forget_owned_after)(struct sampled_owner *, uint64_t serial);
    void (*close_owner)(struct sampled_owner *);
};

/* NULL for none. It may be set at any time, and then stays. */
extern INTERNAL _Atomic(const struct sampler *) sampler;

#endif
