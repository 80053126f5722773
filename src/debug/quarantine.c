#include "debug/quarantine.h"

#include "debug/block.h"
#include "debug/misuse.h"
#include "debug/report.h"
#include "malloc/general.h"
#include "malloc/thread.h"
#include "meta/metadata.h"
#include "os/message.h"
#include "runtime/options.h"

/* Blocks are cold when they leave, so they are fetched a few turns ahead. */
enum { LANES = 8, LOOK_AHEAD = 8, BATCH = 32 };

struct waiting {
    char *block;
    struct record *record;
};

/* So many leave together that they pass through the spans, and come back in address order. */
enum { PART_EVICTED = 16 };

static struct lane {
    _Alignas(CACHE_LINE) struct lock lock;
    struct waiting *ring;
    size_t capacity; /* a power of two, or 0 without a ring */
    size_t first, count, bytes;
    bool refused;
} lanes[LANES];

/* The lanes that have a ring share the budget. */
static _Atomic size_t share;

ALWAYS_INLINE struct lane *own_lane(void) { return &lanes[self.shard % LANES]; }

ALWAYS_INLINE struct waiting *ring_at(struct lane *lane, size_t index) {
    return &lane->ring[(lane->first + index) & (lane->capacity - 1)];
}

/* No block takes less than a grain of the budget, so the ring cannot overflow. */
static COLD void open_lane(struct lane *lane) {
    static _Atomic size_t opened;
    size_t budget = clamp_size(options.quarantine, 2 * RECORD_GRAIN, SIZE_MAX / 2);
    size_t capacity = (size_t)2 << highest_bit(budget / RECORD_GRAIN - 1);
    lane->ring = metadata_allocate(capacity * sizeof *lane->ring, METADATA_SHARED);
    if (!lane->ring) {
        message_print("there is no memory for a quarantine of %zu bytes", budget);
        lane->refused = true;
        return;
    }
    lane->capacity = capacity;
    store_relaxed(&share, budget / ++opened);
}

/* An overflow runs on into the blocks above, so the one that showed damage may be a victim. A check
 * of the whole heap goes upwards, and names the origin first. Releases the lane's lock meanwhile.
 */
static COLD void report_damage(struct lane *lane) {
    lock_release(&lane->lock);
    misuse_check_all(false);
    lock_acquire(&lane->lock);
}

/* Returns what block_retire does, or NULL after a report. */
ALWAYS_INLINE void *evict_oldest(struct lane *lane) {
    struct waiting oldest = *ring_at(lane, 0);
    if (unlikely(block_check_freed(oldest.block, oldest.record))) {
        report_damage(lane);
        return NULL;
    }
    if (likely(lane->count > 2 * LOOK_AHEAD)) {
        struct waiting *coming = ring_at(lane, LOOK_AHEAD);
        __builtin_prefetch(ring_at(lane, 2 * LOOK_AHEAD)->record);
        __builtin_prefetch(coming->block - GUARD_BYTES);
        __builtin_prefetch(coming->block + coming->record->size / 2);
        __builtin_prefetch(coming->block + coming->record->size + GUARD_BYTES);
    }
    struct extent extent = block_extent(oldest.block, oldest.record);
    lane->first++;
    lane->count--;
    lane->bytes -= extent.size;
    return block_retire(oldest.record, extent);
}

/* Releases the lane's lock meanwhile. */
static NOINLINE void evict_down_to(struct lane *lane, size_t bytes) {
    while (lane->bytes > bytes) {
        void *batch[BATCH];
        size_t taken = 0;
        while (taken < BATCH && lane->bytes > bytes) batch[taken++] = evict_oldest(lane);
        lock_release(&lane->lock);
        for (size_t i = 0; i < taken; i++)
            if (likely(batch[i])) general_free(batch[i]);
        lock_acquire(&lane->lock);
    }
}

ALWAYS_INLINE bool claim(struct record *record) {
    uint8_t live = BLOCK_LIVE;
    if (!os_single_threaded())
        return atomic_compare_exchange_strong(&record->state, &live, BLOCK_QUARANTINED);
    record_set_state(record, BLOCK_QUARANTINED);
    return true;
}

bool quarantine_admit(char *block, struct record *record, uint32_t trace, enum watch_end why) {
    struct lane *lane = own_lane();
    lock_acquire(&lane->lock);
    if (unlikely(!lane->ring) && options.quarantine && !lane->refused) open_lane(lane);
    struct extent extent = block_extent(block, record);
    size_t budget = load_relaxed(&share);

    /* A report's own blocks must not push out others, and so start a report within it. */
    bool kept = lane->ring && extent.size <= budget && !report_in_progress;
    for (;;) {
        if (record_state(record) == BLOCK_LIVE && unlikely(block_check_live(block, record)))
            report_damage(lane);
        else if (kept && unlikely(lane->bytes + extent.size > budget))
            evict_down_to(lane, excess_over(budget - extent.size, budget / PART_EVICTED));
        else
            break;
    }

    bool claimed = record_state(record) == BLOCK_LIVE && claim(record);
    if (likely(claimed)) {
        record->freed_at = trace;
        record->end = why & 0xf;
    }
    if (likely(claimed && kept)) {
        *ring_at(lane, lane->count++) = (struct waiting){block, record};
        lane->bytes += extent.size;
        block_poison(block, record);
    }
    void *memory = claimed && !kept ? block_retire(record, extent) : NULL;
    lock_release(&lane->lock);
    if (memory) general_free(memory);
    return claimed;
}

bool quarantine_drain(void) {
    bool any = false;
    for (struct lane *lane = lanes; lane < lanes + LANES && !report_in_progress; lane++) {
        lock_acquire(&lane->lock);
        any |= lane->count != 0;
        evict_down_to(lane, 0);
        lock_release(&lane->lock);
    }
    return any;
}

struct lock *quarantine_lock(void) {
    return &own_lane()->lock;
}

void quarantine_each_lock(void (*action)(struct lock *)) {
    for (size_t i = 0; i < LANES; i++) action(&lanes[i].lock);
}
