#include "runtime/budget.h"

#include "central/large.h"
#include "malloc/thread.h"
#include "page/density.h"
#include "runtime/maintenance.h"
#include "runtime/world.h"

void budget_init(struct budget *budget, struct budget *parent, size_t limit) {
    if (!limit) limit = NO_LIMIT;
    *budget = (struct budget){.parent = parent,
                              .root = parent ? parent->root : budget,
                              .least_below_root =
                                  parent ? min_size(limit, parent->least_below_root) : NO_LIMIT,
                              .limit = limit,
                              .holders = 1};
}

void budget_hold(struct budget *budget) { atomic_fetch_add(&budget->holders, 1); }

void budget_drop(struct budget *budget) {
    if (atomic_fetch_sub(&budget->holders, 1) == 1 && budget->kind && budget->kind->end)
        budget->kind->end(budget);
}

static bool serves_others(const struct budget *budget) {
    return budget->kind && budget->kind->give_back_to_others;
}

void budget_join_parent(struct budget *budget) {
    budget_hold(budget->parent);
    if (!serves_others(budget)) return;
    lock_acquire(&world_lock);
    list_push_back(&budget->parent->dependants, &budget->link);
    lock_release(&world_lock);
}

void budget_leave_parent(struct budget *budget) {
    if (serves_others(budget)) {
        lock_acquire(&world_lock);
        list_remove(&budget->parent->dependants, &budget->link);
        lock_release(&world_lock);
    }
    budget_drop(budget->parent);
}

size_t budget_set_limit(struct budget *budget, size_t limit) {
    size_t before = atomic_exchange(&budget->limit, limit ? limit : NO_LIMIT);
    return before == NO_LIMIT ? 0 : before;
}

void budget_set_callback(struct budget *budget, tarn_limit_callback *callback, void *context) {
    lock_acquire(record_lock(budget));
    budget->callback = callback;
    budget->context = context;
    lock_release(record_lock(budget));
}

/* Counting */

static void note_peak(struct budget *budget) {
    size_t charged = budget_charged(budget), peak = budget_peak(budget);
    while (charged > peak && !atomic_compare_exchange_weak(&budget->peak, &peak, charged)) continue;
}

static bool charge_one(struct budget *budget, size_t bytes, size_t least_limit) {
    size_t charged = budget_charged(budget);
    while (bytes <= excess_over(max_size(load_relaxed(&budget->limit), least_limit), charged))
        if (atomic_compare_exchange_weak(&budget->charged, &charged, charged + bytes)) return true;
    return false;
}

static void refund_below(struct budget *budget, const struct budget *end, size_t bytes) {
    for (; budget != end; budget = budget->parent) atomic_fetch_sub(&budget->charged, bytes);
}

static bool charge(struct budget *budget, size_t bytes, size_t least_limit) {
    struct budget *level = budget;
    while (level && charge_one(level, bytes, least_limit)) level = level->parent;
    if (level) {
        refund_below(budget, level, bytes);
        return false;
    }
    for (; budget; budget = budget->parent) note_peak(budget);
    return true;
}

bool budget_charge(struct budget *budget, size_t bytes) {
    return charge(budget, bytes, PAGE_BYTES);
}
bool budget_charge_bytes(struct budget *budget, size_t bytes) { return charge(budget, bytes, 0); }

void budget_refund(struct budget *budget, size_t bytes) { refund_below(budget, NULL, bytes); }

/* Making room */

static void give_back(struct budget *budget) {
    if (budget->kind && budget->kind->give_back) budget->kind->give_back(budget);
}

void budget_reclaim(struct budget *budget) {
    give_back(budget);
    if (atomic_load(&budget->holders) <= 1) return;
    lock_acquire(&world_lock);
    for (struct link *link = budget->dependants.first; link; link = link->next)
        ((struct budget *)link)->kind->give_back_to_others((struct budget *)link);
    lock_release(&world_lock);
}

static bool ask_program(struct budget *budget, size_t size) {
    lock_acquire(record_lock(budget));
    tarn_limit_callback *callback = budget->callback;
    void *context = budget->context;
    lock_release(record_lock(budget));
    if (!callback || self.making_room) return false;
    self.making_room = true;
    bool again = callback(size, context);
    self.making_room = false;
    return again;
}

/* What the callback frees lies in caches at first, so it too is followed by giving back. */
bool budget_make_room(struct budget *budget, size_t bytes, size_t size, unsigned attempt) {
    struct budget *full = budget;
    while (full && bytes <= excess_over(load_relaxed(&full->limit), budget_charged(full)))
        full = full->parent;
    if (!full) return true;
    if (attempt > 0 && !ask_program(full, size)) return false;
    for (; budget != full; budget = budget->parent) give_back(budget);
    budget_reclaim(full);
    return true;
}

bool budget_obtain(struct budget *budget, size_t bytes, size_t size) {
    for (unsigned attempt = 0;; attempt++) {
        bool possible = size <= budget_tightest(budget);
        if (possible && budget_charge(budget, bytes)) return true;
        if (!budget_make_room(budget, possible ? bytes : size, size, attempt)) return false;
    }
}

bool budget_obtain_bytes(struct budget *budget, size_t size) {
    for (unsigned attempt = 0; !budget_charge_bytes(budget, size);)
        if (!budget_make_room(budget, size, size, attempt++)) return false;
    return true;
}

/* Runs */

static void *refund_and_refuse(struct budget *budget, size_t bytes) {
    budget_refund(budget, bytes);
    return out_of_memory();
}

struct run *budget_take(struct budget *budget, size_t size, size_t pages) {
    size_t least = max_size(pages_for(size), 1);
    while (pages > least && !budget_charge(budget, pages * PAGE_BYTES)) pages--;
    if (pages <= least && !budget_obtain(budget, pages * PAGE_BYTES, size)) return out_of_memory();
    return budget_take_charged(budget, pages);
}

struct run *budget_take_charged(struct budget *budget, size_t pages) {
    unsigned shard = thread_shard(), attempt = 0;
    thread_tick();
    background_note_allocation(pages * PAGE_BYTES);
    struct run *run;
    while (!(run = page_take(shard, pages, 1, 0)))
        if (!maintenance_make_room(pages * PAGE_BYTES, attempt++))
            return refund_and_refuse(budget, pages * PAGE_BYTES);
    return run;
}

void budget_release_all(struct budget *budget, struct list *runs) {
    size_t bytes = 0;
    for (struct link *link = runs->first; link; link = link->next)
        bytes += run_bytes((struct run *)link);
    if (!bytes) return;
    budget_refund(budget, bytes);
    page_release_all(runs);
}

/* A large run may come with room to spare, which it keeps if the budget allows. Should it be
 * impossible to cut it off, the budget is overdrawn. */
static struct run *settle(struct budget *budget, struct run *run, size_t paid) {
    if (run_bytes(run) < paid) budget_refund(budget, paid - run_bytes(run));
    size_t extra = excess_over(run_bytes(run), paid);
    if (extra && !budget_charge(budget, extra) && !page_resize(run, paid / PAGE_BYTES, 0))
        for (; budget; budget = budget->parent) atomic_fetch_add(&budget->charged, extra);
    return run;
}

struct run *budget_take_large(struct budget *budget, size_t size, size_t alignment, bool zeroed) {
    if (size > RUN_MOST_BYTES || alignment > RUN_MOST_BYTES) return out_of_memory();
    size_t bytes = align_up(max_size(size, 1), PAGE_BYTES);
    if (!budget_obtain(budget, bytes, size)) return out_of_memory();
    unsigned shard = thread_shard(), attempt = 0;
    thread_tick();
    background_note_allocation(size);
    struct large *large;
    while (!(large = large_take(shard, size, alignment, zeroed, (uintptr_t)budget)))
        if (!maintenance_make_room(size, attempt++)) return refund_and_refuse(budget, bytes);
    density_note((uintptr_t)budget, &large->run, large->run.start, size);
    return &large->run;
}

struct run *budget_resize_large(struct budget *budget, struct run *run, size_t size) {
    if (size > RUN_MOST_BYTES) return out_of_memory();
    size_t before = run_bytes(run), growth = excess_over(align_up(size, PAGE_BYTES), before);
    bool takes_more = growth || (before == PAGE_BYTES && size > budget_tightest(budget));
    if (takes_more && !budget_obtain(budget, growth, size)) return out_of_memory();
    struct large *large = (struct large *)run, *resized;
    large->size = before; /* its owner may have used all of it */
    for (unsigned attempt = 0;
         !(resized = large_resize(thread_shard(), large, size, (uintptr_t)budget));)
        if (!maintenance_make_room(size, attempt++)) return refund_and_refuse(budget, growth);
    return settle(budget, &resized->run, before + growth);
}

void budget_release_large(struct budget *budget, struct run *run) {
    budget_refund(budget, run_bytes(run));
    page_release(run);
}
