#include "tcache/transfer.h"

#include "central/central.h"
#include "meta/metadata.h"

#include <string.h>

/* So many refusals in a row show that blocks flow only one way. */
enum { MOST_BLOCKS = 126, PATIENCE = 8, LOCKS = 31 };

struct transfer {
    _Atomic size_t count;
    _Atomic bool wanted; /* someone has asked for blocks: a hint, which changes without the lock */
    uint8_t refusals;    /* since blocks last left */
    void *blocks[MOST_BLOCKS];
};

static _Atomic(struct transfer *) transfers; /* one for each bin */
static _Atomic size_t bins_end;              /* none from here on has ever had blocks */
static struct {
    _Alignas(CACHE_LINE) struct lock lock;
} locks[LOCKS] = {[0 ... LOCKS - 1] = {.lock.rank = TARN_CHECKED ? RANK_CACHES : 0}};

static struct lock *lock_bin(size_t bin) {
    struct lock *lock = &locks[bin % LOCKS].lock;
    lock_acquire(lock);
    return lock;
}

size_t transfer_take(size_t bin, void **end, size_t count) {
    struct transfer *all = load_relaxed(&transfers);
    if (likely(!all) || class_of_bin(bin) < FIRST_LINE_CLASS) return 0;
    struct transfer *transfer = &all[bin];
    if (!load_relaxed(&transfer->wanted)) store_relaxed(&transfer->wanted, true);
    if (!load_relaxed(&transfer->count)) return 0;
    struct lock *lock = lock_bin(bin);
    size_t held = load_relaxed(&transfer->count);
    count = min_size(count, held);
    memcpy((void *)(end - count), (void *)(transfer->blocks + held - count), count * sizeof *end);
    store_relaxed(&transfer->count, held - count);
    transfer->refusals = 0;
    lock_release(lock);
    return count;
}

/* A fork in the middle of this costs the child these blocks. */
static void send_home(struct transfer *transfer, size_t bin) {
    void *blocks[MOST_BLOCKS];
    size_t count = transfer_take(bin, blocks + MOST_BLOCKS, MOST_BLOCKS);
    store_relaxed(&transfer->wanted, false);
    if (count) central_return(blocks + MOST_BLOCKS - count, count);
}

/* Of two threads that bring the table, one wastes its own, untouched. */
static NOINLINE void create(void) {
    struct transfer *none = NULL, *all = metadata_allocate_lasting(BIN_COUNT * sizeof *all);
    atomic_compare_exchange_strong(&transfers, &none, all);
}

bool transfer_offer(size_t bin, void *const *blocks, size_t count) {
    struct transfer *all = atomic_load(&transfers);
    if (class_of_bin(bin) < FIRST_LINE_CLASS || count > MOST_BLOCKS / 2 + 1) return false;
    if (unlikely(!all)) create();
    if (!all || !load_relaxed(&all[bin].wanted)) return false;
    struct transfer *transfer = &all[bin];
    raise_to(&bins_end, bin + 1);
    struct lock *lock = lock_bin(bin);
    size_t held = load_relaxed(&transfer->count), total = held + count;
    bool fits =
        total <= MOST_BLOCKS && total * classes.size[class_of_bin(bin)] <= TRANSFER_MOST_BYTES;
    if (fits) {
        memcpy((void *)(transfer->blocks + held), (const void *)blocks, count * sizeof *blocks);
        store_relaxed(&transfer->count, total);
    }
    bool one_way = !fits && ++transfer->refusals > PATIENCE;
    lock_release(lock);
    if (one_way) send_home(transfer, bin);
    return fits;
}

void transfer_flush(void) {
    for (size_t bin = 0, end = atomic_load(&bins_end); bin < end; bin++) {
        struct transfer *transfer = &atomic_load(&transfers)[bin];
        if (load_relaxed(&transfer->count)) send_home(transfer, bin);
    }
}

void transfer_count_blocks(size_t blocks[CLASS_COUNT]) {
    for (size_t bin = 0, end = atomic_load(&bins_end); bin < end; bin++) {
        size_t count = load_relaxed(&atomic_load(&transfers)[bin].count);
        if (count) blocks[class_of_bin(bin)] += count;
    }
}

void transfer_each_lock(void (*action)(struct lock *)) {
    for (size_t i = 0; i < LOCKS; i++) action(&locks[i].lock);
}
