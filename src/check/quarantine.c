#include "check/quarantine.h"

#include "base/options.h"
#include "check/block.h"
#include "check/misuse.h"
#include "check/report.h"
#include "heap/general.h"
#include "heap/thread.h"
#include "page/metadata.h"

/* Blocks are cold when they leave, so they are fetched a few turns ahead. */
enum { LANES = 8, MOST_BLOCKS = 1 << 24, LOOK_AHEAD = 8 };

struct waiting {
    char *block;
    struct record *record;
};

static struct lane {
    _Alignas(CACHE_LINE) struct lock lock;
    struct waiting *ring;
    size_t capacity; /* a power of two, or 0 without a ring */
    size_t first, count, bytes;
} lanes[LANES];

/* The lanes that have a ring share the budget. */
static _Atomic size_t share;

ALWAYS_INLINE struct lane *own_lane(void) { return &lanes[self.shard % LANES]; }

ALWAYS_INLINE struct waiting *ring_at(struct lane *lane, size_t index) {
    return &lane->ring[(lane->first + index) & (lane->capacity - 1)];
}

static COLD void open_lane(struct lane *lane) {
    static _Atomic size_t opened;
    size_t capacity = (size_t)2 << highest_bit(
                          clamp_size(options.quarantine / RECORD_GRAIN - 1, 1, MOST_BLOCKS - 1));
    lane->ring = metadata_allocate(capacity * sizeof *lane->ring, METADATA_COMMON_LANE);
    if (!lane->ring) return;
    lane->capacity = capacity;
    store_relaxed(&share, options.quarantine / ++opened);
}

/* These two release the lane's lock. */

static COLD void report_damage(struct lane *lane, char *block, struct record *record,
                               const char *damage) {
    struct misuse misuse = misuse_of_damage(block, record, damage);
    block_repair(block, record);
    lock_release(&lane->lock);
    misuse_report(&misuse);
}

ALWAYS_INLINE void evict_oldest(struct lane *lane) {
    char *block = ring_at(lane, 0)->block;
    struct record *record = ring_at(lane, 0)->record;
    const char *damage = block_find_damage(block, record);
    if (unlikely(damage)) {
        report_damage(lane, block, record, damage);
        return;
    }
    if (likely(lane->count > 2 * LOOK_AHEAD)) {
        struct waiting *coming = ring_at(lane, LOOK_AHEAD);
        __builtin_prefetch(ring_at(lane, 2 * (size_t)LOOK_AHEAD)->record);
        __builtin_prefetch(coming->block - GUARD_BYTES);
        __builtin_prefetch(coming->block + coming->record->size / 2);
        __builtin_prefetch(coming->block + coming->record->size + GUARD_BYTES);
    }
    lane->first++;
    lane->count--;
    lane->bytes -= block_extent(block, record).size;
    void *memory = block_retire(block, record);
    lock_release(&lane->lock);
    if (likely(memory)) general_free(memory);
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
    size_t bytes = block_extent(block, record).size;
    bool kept;
    for (;;) {
        lock_acquire(&lane->lock);
        if (unlikely(!lane->ring) && options.quarantine) open_lane(lane);
        size_t budget = load_relaxed(&share);
        const char *damage =
            record_state(record) == BLOCK_LIVE ? block_find_damage(block, record) : NULL;
        /* A report's own blocks must not push out others, and start a report within it. */
        kept = lane->ring && bytes <= budget && !report_in_progress;
        if (unlikely(damage))
            report_damage(lane, block, record, damage);
        else if (kept && (lane->bytes + bytes > budget || lane->count == lane->capacity))
            evict_oldest(lane);
        else
            break;
    }
    bool claimed = record_state(record) == BLOCK_LIVE && claim(record);
    void *memory = NULL;
    if (likely(claimed)) {
        record->freed_at = trace;
        record->end = why & 0xf;
        if (likely(kept)) {
            block_poison(block, record);
            *ring_at(lane, lane->count++) = (struct waiting){block, record};
            lane->bytes += bytes;
        } else {
            memory = block_retire(block, record);
        }
    }
    lock_release(&lane->lock);
    if (memory) general_free(memory);
    return claimed;
}

bool quarantine_drain(void) {
    bool any = false;
    for (struct lane *lane = lanes; lane < lanes + LANES && !report_in_progress; lane++) {
        for (lock_acquire(&lane->lock); lane->count; lock_acquire(&lane->lock)) {
            evict_oldest(lane);
            any = true;
        }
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
