#include "runtime/budget.h"

#include "central/large.h"
#include "malloc/thread.h"
#include "page/density.h"
#include "runtime/maintenance.h"

void budget_init(struct budget *budget, struct budget *parent, size_t limit) {
    if (!limit) limit = NO_LIMIT;
    *budget =
        (struct budget){.parent = parent,
                        .limit = limit,
                        .tightest = parent ? min_size(limit, budget_tightest(parent)) : limit};
}

void budget_lift(struct budget *budget) {
    store_relaxed(&budget->limit, NO_LIMIT);
    store_relaxed(&budget->tightest, NO_LIMIT);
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
    if (level) refund_below(budget, level, bytes);
    return !level;
}

bool budget_charge(struct budget *budget, size_t bytes) {
    return charge(budget, bytes, PAGE_BYTES);
}
bool budget_charge_bytes(struct budget *budget, size_t bytes) { return charge(budget, bytes, 0); }

void budget_refund(struct budget *budget, size_t bytes) { refund_below(budget, NULL, bytes); }

static void *refund_and_refuse(struct budget *budget, size_t bytes) {
    budget_refund(budget, bytes);
    return out_of_memory();
}

struct run *budget_take(struct budget *budget, size_t size, size_t pages) {
    if (size > budget_tightest(budget)) return out_of_memory();
    for (; !budget_charge(budget, pages * PAGE_BYTES); pages--)
        if (pages <= pages_for(size)) return out_of_memory();
    unsigned shard = thread_shard(), attempt = 0;
    thread_tick();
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

static bool is_possible(const struct budget *budget, size_t size) {
    return size <= min_size(RUN_MOST_BYTES, budget_tightest(budget));
}

struct run *budget_take_large(struct budget *budget, size_t size, size_t alignment, bool zeroed) {
    if (!is_possible(budget, size) || alignment > RUN_MOST_BYTES) return out_of_memory();
    size_t bytes = align_up(max_size(size, 1), PAGE_BYTES);
    if (!budget_charge(budget, bytes)) return out_of_memory();
    unsigned shard = thread_shard(), attempt = 0;
    thread_tick();
    struct large *large;
    while (!(large = large_take(shard, size, alignment, zeroed, (uintptr_t)budget)))
        if (!maintenance_make_room(size, attempt++)) return refund_and_refuse(budget, bytes);
    density_note((uintptr_t)budget, &large->run, large->run.start, size);
    return &large->run;
}

struct run *budget_resize_large(struct budget *budget, struct run *run, size_t size) {
    if (!is_possible(budget, size)) return out_of_memory();
    size_t before = run_bytes(run), growth = excess_over(align_up(size, PAGE_BYTES), before);
    if (growth && !budget_charge(budget, growth)) return out_of_memory();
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
