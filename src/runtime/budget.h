/* The `.limit` of a private heap, a pool or an arena, and the runs that are taken against it.
 * Budgets nest: what is charged to one is charged to its ancestors too. One that is full first has
 * memory given back, then asks the program's callback, and only then refuses.
 *
 * Any thread may call these. Unless they only count, they want no lock held. Those that take runs
 * fail with NULL and ENOMEM. The runs come and go without tags. */
#ifndef TARN_RUNTIME_BUDGET_H
#define TARN_RUNTIME_BUDGET_H

#include "base/failure.h"
#include "meta/run.h"

#include <tarn/malloc.h>

#define NO_LIMIT SIZE_MAX

struct budget;

/* What a budget may ask of the object that it is part of. Each may be NULL. */
struct budget_kind {
    /* Refunds what the object holds and does not need. It is called inside a request to this budget
     * or to one below it, with no lock held. */
    void (*give_back)(struct budget *);

    /* The same inside a request to a relative, so on any thread, and with world_lock held. */
    void (*give_back_to_others)(struct budget *);

    /* Frees the object's record, after the last budget_drop. It may lock only metadata. */
    void (*end)(struct budget *);
};

/* In bytes. */
struct budget {
    struct link link; /* in its parent's `dependants` */
    struct budget *parent, *root;
    size_t least_below_root; /* of the limits on the way there, which never change */
    _Atomic size_t charged, peak, limit;
    const struct budget_kind *kind; /* may be NULL; the owner sets it after budget_init */
    struct list dependants;         /* under world_lock */
    _Atomic size_t holders;
    tarn_limit_callback *callback; /* these two are under its record_lock */
    void *context;
};

/* `limit` is 0 for none, and `parent` may be NULL. The caller is the first holder. */
void budget_init(struct budget *budget, struct budget *parent, size_t limit);

void budget_hold(struct budget *budget);
void budget_drop(struct budget *budget);

/* For a budget whose parent's owner may end first, as a heap may. Between these two the parent
 * stays valid, and its requests reach `give_back_to_others`. Refund everything before leaving. */
void budget_join_parent(struct budget *budget);
void budget_leave_parent(struct budget *budget);

/* For a budget without a parent. 0 is for none, here and in the limit before, which is returned. */
size_t budget_set_limit(struct budget *budget, size_t limit);
void budget_set_callback(struct budget *budget, tarn_limit_callback *callback, void *context);

/* Has the owner and its dependants give back what they can. */
void budget_reclaim(struct budget *budget);

static inline size_t budget_charged(const struct budget *budget) {
    return load_relaxed(&budget->charged);
}

static inline size_t budget_peak(const struct budget *budget) {
    return load_relaxed(&budget->peak);
}

/* The least limit here or above, which is how much of any one run may be used. */
static inline size_t budget_tightest(const struct budget *budget) {
    return min_size(budget->least_below_root, load_relaxed(&budget->root->limit));
}

/* What runs may still take at this level. A limit below one page allows for one. */
static inline size_t budget_room(const struct budget *budget) {
    return excess_over(max_size(load_relaxed(&budget->limit), PAGE_BYTES), budget_charged(budget));
}

/* These only count. The first is for runs. The second is for blocks, and keeps to any limit
 * exactly. */
bool budget_charge(struct budget *budget, size_t bytes);
bool budget_charge_bytes(struct budget *budget, size_t bytes);
void budget_refund(struct budget *budget, size_t bytes);

/* Call this when a charge of `bytes` for a request of `size` has failed, counting attempts from 0,
 * and try again for as long as it returns true. */
bool budget_make_room(struct budget *budget, size_t bytes, size_t size, unsigned attempt);

/* budget_charge and budget_charge_bytes in that loop. */
bool budget_obtain(struct budget *budget, size_t bytes, size_t size);
bool budget_obtain_bytes(struct budget *budget, size_t size);

/* A run of `pages`, or near the limit a shorter one that still holds `size` bytes. */
struct run *budget_take(struct budget *budget, size_t size, size_t pages);

/* A run whose pages have been charged. A failure refunds them. */
struct run *budget_take_charged(struct budget *budget, size_t pages);

/* Releases runs from budget_take, and empties the list. */
void budget_release_all(struct budget *budget, struct list *runs);

/* As large_take, large_resize and page_release, for any size and alignment. */
struct run *budget_take_large(struct budget *budget, size_t size, size_t alignment, bool zeroed);
struct run *budget_resize_large(struct budget *budget, struct run *run, size_t size);
void budget_release_large(struct budget *budget, struct run *run);

#endif
