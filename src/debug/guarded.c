/* The option guard_sample: outside the debug mode, a random few blocks get a slot in a mapping that
 * is otherwise without access.
 *
 *     slot:  | closed | padding | guard | block | guard, up to the alignment | closed OS page |
 *
 * A freed block's pages are closed again, and its slot is the last to be reused. */
#include "debug/block.h"
#include "debug/misuse.h"
#include "debug/report.h"
#include "malloc/general.h"
#include "malloc/thread.h"
#include "meta/metadata.h"
#include "os/fence.h"
#include "os/memory.h"
#include "os/report.h"
#include "runtime/options.h"

/* Some slots always hold freed blocks, or a use after free would go unseen. */
enum { SLOTS = 1024, MOST_LIVE = SLOTS - SLOTS / 8, PLACES = 4096 };
#define LARGEST_BLOCK (32 * KIB)
#define MOST_RESIDENT (4 * MIB)
#define OPENING_BYTES (2 * MIB)

/* The automatic rate. A block costs about 35 microseconds, so the pace bounds that at 0.7%. */
enum { AUTOMATIC_RATE = 10000, PACE_MILLISECONDS = 5, BURST = 16 };

struct frames {
    size_t depth;
    void *addresses[TRACE_DEPTH];
};

struct slot {
    struct record record; /* its traces are made only for a report, or they would add up */
    char *block;
    struct frames allocated_at, freed_at;
};

/* Its lock is a record_lock. */
struct slots {
    char *start;
    size_t slot_bytes;
    unsigned fences;
    size_t live, resident, first_free;
    uint16_t free[SLOTS];           /* a ring, with the longest unused first */
    uint16_t live_by_place[PLACES]; /* by the hash of the call stack */
    struct slot slots[SLOTS];
};

static struct slots *_Atomic current;

static size_t pool_bytes(const struct slots *pool) { return SLOTS * pool->slot_bytes; }

bool guarded_owns(const void *address) {
    const struct slots *pool = current;
    return pool && (uintptr_t)address - (uintptr_t)pool->start < pool_bytes(pool);
}

static struct slot *slot_around(const char *address) {
    return &current->slots[(size_t)(address - current->start) / current->slot_bytes];
}

static char *fence_of(const struct slot *slot) {
    return current->start + (size_t)(slot - current->slots + 1) * current->slot_bytes -
           os_page_size;
}

static uint16_t *place_of(const struct frames *frames) {
    return &current->live_by_place[stack_hash(frames->addresses, frames->depth) % PLACES];
}

/* Reports */

static struct record with_traces(const struct slot *slot) {
    struct record record = slot->record;
    record.allocated_at = trace_intern(slot->allocated_at.addresses, slot->allocated_at.depth);
    record.freed_at = trace_intern(slot->freed_at.addresses, slot->freed_at.depth);
    return record;
}

/* An access that has jumped over a fence is nearer to the block below than to this slot's. */
static void explain_fault(const void *address, const void *context) {
    const char *at = address;
    const struct slot *slot = slot_around(at);
    if (slot > current->slots && slot[-1].block &&
        (!slot->block || at - fence_of(slot - 1) < slot->block - at))
        slot--;
    if (!slot->block) return;
    struct record record = with_traces(slot);
    misuse_report_fault(slot->block, &record, address, context);
}

static const struct fault_watcher watcher = {guarded_owns, explain_fault};

static COLD _Noreturn void stop_at_pointer(const char *pointer, const char *function) {
    const struct slot *slot = slot_around(pointer);
    struct record record = with_traces(slot);
    misuse_report_known_pointer(pointer, slot->block, &record,
                                (struct call){.name = function, .family = record.family});
    __builtin_trap(); /* only the debug mode has a handler */
}

static struct slot *live_slot(const void *block, const char *function) {
    struct slot *slot = slot_around(block);
    if (record_state(&slot->record) != BLOCK_LIVE || slot->block != block)
        stop_at_pointer(block, function);
    return slot;
}

/* Slots */

static COLD struct slots *pool_create(void) {
    struct slots *pool = metadata_allocate(sizeof *pool, METADATA_SHARED), *other = NULL;
    if (!pool) return NULL;
    pool->slot_bytes = fenced_bytes(LARGEST_BLOCK, os_page_size) + os_page_size;
    for (size_t i = 0; i < SLOTS; i++) pool->free[i] = (uint16_t)i;
    pool->start = os_map(pool_bytes(pool), 0);
    if (pool->start) pool->fences = os_fence_close(pool->start, pool_bytes(pool), FENCE_ANY);
    if (pool->fences && atomic_compare_exchange_strong(&current, &other, pool)) return pool;
    if (pool->start) os_unmap(pool->start, pool_bytes(pool));
    metadata_free(pool, sizeof *pool);
    return other;
}

/* Blocks that stay would fill the slots in time. So once half are taken, a call stack gets one. */
static struct slot *slot_take(struct slots *pool, size_t open, const struct frames *frames) {
    struct slot *slot = NULL;
    uint16_t *same_place = place_of(frames);
    lock_acquire(record_lock(pool));
    bool crowded = pool->live >= MOST_LIVE / 2 || pool->resident >= MOST_RESIDENT / 2;
    if (pool->live < MOST_LIVE && pool->resident + open <= MOST_RESIDENT &&
        !(crowded && *same_place)) {
        slot = &pool->slots[pool->free[pool->first_free++ % SLOTS]];
        slot->allocated_at = *frames;
        pool->live++;
        pool->resident += open;
        ++*same_place;
    }
    lock_release(record_lock(pool));
    return slot;
}

static void slot_return(struct slots *pool, struct slot *slot, size_t open) {
    lock_acquire(record_lock(pool));
    pool->free[(pool->first_free + SLOTS - pool->live--) % SLOTS] = (uint16_t)(slot - pool->slots);
    pool->resident -= open;
    --*place_of(&slot->allocated_at);
    lock_release(record_lock(pool));
}

static void *take(size_t size, size_t alignment, unsigned flags) {
    struct slots *pool = current ? current : pool_create();
    if (!pool) return NULL;
    alignment = max_size(alignment, BLOCK_ALIGNMENT);
    size_t open = fenced_bytes(size, alignment);
    struct frames frames;
    frames.depth = os_stack_capture(frames.addresses, TRACE_DEPTH);
    struct slot *slot = slot_take(pool, open, &frames);
    if (!slot) return NULL;

    struct record *record = &slot->record;
    if (!os_fence_open(fence_of(slot) - open, open, pool->fences | record->fences)) {
        slot_return(pool, slot, open);
        return NULL;
    }
    char *block = slot->block = fence_of(slot) - align_up(size, alignment);
    record->size = size;
    record->fenced = true;
    record->alignment_shift = lowest_bit(alignment) & 0x7f;
    record->family = flags & BY_MASK;
    record_set_state(record, BLOCK_LIVE);
    block_repair(block, record);
    if (flags & CALL_ZEROED) memset(block, 0, size);
    os_watch_faults(&watcher);
    return block;
}

/* Choosing */

static THREAD_LOCAL uint64_t random_state; /* 0 until the thread's countdown has started */

static size_t random_below(size_t bound) {
    random_state = random_state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (size_t)((random_state >> 32) * bound >> 32);
}

/* Runtimes such as the JVM do less about crashes if they find a handler for faults in place. So the
 * first blocks of a process are left alone, while they start. */
static bool is_too_early(size_t gap, size_t mean_gap) {
    static _Atomic size_t counted;
    size_t opening = min_size(mean_gap - COUNTDOWN_SURCHARGE, OPENING_BYTES);
    return counted < opening && atomic_fetch_add(&counted, gap) + gap < opening;
}

/* The countdown ends more often at a larger block, which is then less often taken. */
static bool is_chosen(size_t size) {
    static THREAD_LOCAL size_t gap;
    bool automatic = options.guard_sample == GUARD_AUTOMATIC;
    size_t rate = automatic ? AUTOMATIC_RATE : (size_t)options.guard_sample;
    size_t mean_gap = rate * COUNTDOWN_SURCHARGE;
    bool started = random_state;
    if (!started) {
        static _Atomic uintptr_t threads;
        random_state = stack_hash((void *[]){(void *)os_random(), (void *)++threads}, 2) | 1;
    }
    bool early = started && is_too_early(gap, mean_gap);
    gap = random_below(2 * mean_gap - COUNTDOWN_SURCHARGE);
    self.until_guard = (ptrdiff_t)gap;
    if (!started) return rate == 1;
    return !early &&
           random_below(min_size(size + COUNTDOWN_SURCHARGE, mean_gap)) < COUNTDOWN_SURCHARGE;
}

/* Threads may race here, and then take a block more. */
static bool keeps_pace(void) {
    static _Atomic uint32_t paid_until;
    uint32_t now = os_milliseconds();
    uint32_t credit = (uint32_t)min_size(now - paid_until, (size_t)BURST * PACE_MILLISECONDS);
    if (credit >= PACE_MILLISECONDS) paid_until = now - credit + PACE_MILLISECONDS;
    return credit >= PACE_MILLISECONDS;
}

void *guarded_allocate(size_t size, size_t alignment, unsigned flags) {
    if (!engine_started) return NULL; /* the options are being read */
    self.until_guard = PTRDIFF_MAX;
    bool chosen =
        options.guard_sample && !malloc_mode && is_chosen(size > LARGEST_BLOCK ? 0 : size);
    thread_rearm();
    if (!chosen || size > LARGEST_BLOCK || alignment > os_page_size || self.heap ||
        report_in_progress || (options.guard_sample == GUARD_AUTOMATIC && !keeps_pace()))
        return NULL;
    random_state ^= (uint64_t)os_process_id() << 1; /* or forked workers would choose alike */
    return take(size, alignment, flags);
}

/* The other calls */

void guarded_free(void *block) {
    struct slot *slot = live_slot(block, NULL);
    struct record *record = &slot->record;
    const char *damage = block_find_damage(block, record);
    if (damage) {
        struct record copy = with_traces(slot);
        misuse_report_damage(block, &copy, damage);
    }
    uint8_t live = BLOCK_LIVE;
    if (!atomic_compare_exchange_strong(&record->state, &live, BLOCK_QUARANTINED))
        stop_at_pointer(block, NULL);
    slot->freed_at.depth = os_stack_capture(slot->freed_at.addresses, TRACE_DEPTH);

    struct extent extent = fenced_extent(block, record);
    size_t open = extent.size - os_page_size;
    if (!(current->fences & FENCE_REGION)) os_purge(extent.start, open);
    record->fences |= (uint8_t)os_fence_close(extent.start, open, FENCE_ANY);
    slot_return(current, slot, open);
    os_watch_faults(&watcher);
}

size_t guarded_usable_size(const void *block) {
    return live_slot(block, "malloc_usable_size")->record.size;
}

/* It always moves, to expose stale pointers, unless there is no memory to shrink into. */
void *guarded_resize(void *block, size_t size) {
    size_t before = live_slot(block, "realloc")->record.size;
    void *moved = general_allocate(size, 1, false);
    if (!moved) return size <= before ? block : NULL;
    memcpy(moved, block, min_size(size, before));
    guarded_free(block);
    return moved;
}
