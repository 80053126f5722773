/* The `.limit` of an arena or a private heap, and the runs that are taken against it. Budgets nest:
 * what is charged to one is charged to its ancestors too.
 *
 * Any thread may call these. Those that take or release runs want no lock held, and they fail with
 * NULL and ENOMEM. The runs come and go without tags. */
#ifndef TARN_RUNTIME_BUDGET_H
#define TARN_RUNTIME_BUDGET_H

#include "base/failure.h"
#include "meta/run.h"

#define NO_LIMIT SIZE_MAX

/* In bytes. */
struct budget {
    struct budget *parent;
    _Atomic size_t charged;
    _Atomic size_t limit;
    _Atomic size_t tightest; /* the least limit here or above */
};

/* `limit` is 0 for none, and `parent` may be NULL. */
void budget_init(struct budget *budget, struct budget *parent, size_t limit);

/* Removes the limit of a budget that has no relatives. */
void budget_lift(struct budget *budget);

static inline size_t budget_charged(const struct budget *budget) {
    return load_relaxed(&budget->charged);
}

/* How much of any one run may be used. */
static inline size_t budget_tightest(const struct budget *budget) {
    return load_relaxed(&budget->tightest);
}

/* What runs may still take at this level. A limit below one page allows for one. */
static inline size_t budget_room(const struct budget *budget) {
    return excess_over(max_size(load_relaxed(&budget->limit), PAGE_BYTES), budget_charged(budget));
}

/* The first is for runs. The second is for blocks, and keeps to any limit exactly. */
bool budget_charge(struct budget *budget, size_t bytes);
bool budget_charge_bytes(struct budget *budget, size_t bytes);
void budget_refund(struct budget *budget, size_t bytes);

/* A run of `pages`, or near the limit a shorter one that still holds `size` bytes. */
struct run *budget_take(struct budget *budget, size_t size, size_t pages);

/* Releases runs from budget_take, and empties the list. */
void budget_release_all(struct budget *budget, struct list *runs);

/* As large_take, large_resize and page_release, for any size and alignment. */
struct run *budget_take_large(struct budget *budget, size_t size, size_t alignment, bool zeroed);
struct run *budget_resize_large(struct budget *budget, struct run *run, size_t size);
void budget_release_large(struct budget *budget, struct run *run);

#endif
