#include "tcache/ration.h"

#include "central/shard.h"
#include "page/page.h"

/* A ration may always be the least, and is never more than the most. */
#define LEAST_RATION (48 * KIB)
#define MODEST_RATION (512 * KIB)
#define MOST_RATION (4 * MIB)
#define MOST_LENT (48 * MIB)

/* Only what exceeds the least is charged, so small caches never touch the shared total. */
static _Atomic size_t holders, charged, lent;

static size_t charge_for(size_t ration) { return excess_over(ration, LEAST_RATION); }

static size_t budget(void) {
    size_t usual = max_size(32 * MIB, shard_count * MIB), limit = page_limit() * PAGE_BYTES;
    return limit ? min_size(usual, limit / 8) : usual;
}

static size_t fair_share(void) { return budget() / max_size(load_relaxed(&holders), 1); }

void ration_begin(void) { add_relaxed(&holders, 1); }
void ration_end(void) { subtract_relaxed(&holders, 1); }

/* Half of the budget is kept for modest caches, so that a few busy threads cannot take it all and
 * then sleep. */
bool ration_may_grow(size_t ration, size_t more) {
    size_t wanted = ration + more;
    if (wanted <= LEAST_RATION) return true;
    size_t available = wanted <= min_size(fair_share(), MODEST_RATION) ? budget() : budget() / 2;
    return wanted <= MOST_RATION && load_relaxed(&charged) + more <= available;
}

/* Under a limit, other threads would miss what one has borrowed. */
bool ration_lends(void) { return !page_limit(); }

bool ration_may_borrow(size_t total, size_t more) {
    return ration_lends() && total + more <= MOST_RATION && load_relaxed(&lent) + more <= MOST_LENT;
}

bool ration_is_greedy(size_t ration) {
    return ration > max_size(2 * fair_share(), LEAST_RATION) &&
           load_relaxed(&charged) > budget() - budget() / 8;
}

void ration_change(size_t *ration, size_t before, size_t after) {
    size_t old_charge = charge_for(*ration);
    *ration += after - before;
    size_t change = charge_for(*ration) - old_charge;
    if (change) atomic_fetch_add_explicit(&charged, change, memory_order_relaxed);
}

void ration_change_loan(size_t before, size_t after) {
    if (after != before) atomic_fetch_add_explicit(&lent, after - before, memory_order_relaxed);
}

void rations_keep_only(size_t caches, size_t ration, size_t loan) {
    store_relaxed(&holders, caches);
    store_relaxed(&charged, charge_for(ration));
    store_relaxed(&lent, loan);
}
