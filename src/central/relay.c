#include "central/relay.h"

#include "central/central.h"
#include "central/shard.h"

#include <string.h>

enum { SHARDS_IN_GROUP = 8, GROUPS = MOST_SHARDS / SHARDS_IN_GROUP, MOST_BLOCKS = 128 };
enum { RELAYS_IN_GROUP = CLASS_COUNT - FIRST_RELAYED_CLASS };
#define MOST_BYTES MIB

/* So many refusals in a row show that blocks flow only one way. */
enum { PATIENCE = 8 };

/* A relay opens when blocks are asked for after some were offered. This is only a hint, and changes
 * without the lock. */
enum state { UNUSED, OFFERED, OPEN };

static struct relay {
    _Alignas(CACHE_LINE) struct lock lock;
    _Atomic size_t count;
    _Atomic enum state state;
    unsigned refusals; /* since blocks last left */
} relays[GROUPS * RELAYS_IN_GROUP];

/* Apart, so that they cost no memory in a program that passes no blocks. */
static void *stacks[GROUPS * RELAYS_IN_GROUP][MOST_BLOCKS];

static struct relay *relay_for(unsigned shard, size_t size_class) {
    return &relays[shard / SHARDS_IN_GROUP * RELAYS_IN_GROUP + size_class - FIRST_RELAYED_CLASS];
}

static size_t class_of_relay(const struct relay *relay) {
    return FIRST_RELAYED_CLASS + (size_t)(relay - relays) % RELAYS_IN_GROUP;
}

static struct relay *relays_end(void) { return relay_for(shard_count - 1, CLASS_COUNT - 1) + 1; }

size_t relay_take(unsigned shard, size_t size_class, void **end, size_t count) {
    if (size_class < FIRST_RELAYED_CLASS) return 0;
    struct relay *relay = relay_for(shard, size_class);
    if (load_relaxed(&relay->state) == OFFERED) store_relaxed(&relay->state, OPEN);
    if (!load_relaxed(&relay->count)) return 0;
    lock_acquire(&relay->lock);
    size_t held = load_relaxed(&relay->count);
    count = min_size(count, held);
    memcpy(end - count, stacks[relay - relays] + held - count, count * sizeof *end);
    store_relaxed(&relay->count, held - count);
    relay->refusals = 0;
    lock_release(&relay->lock);
    return count;
}

static void empty(struct relay *relay) {
    central_return(class_of_relay(relay), stacks[relay - relays], load_relaxed(&relay->count));
    store_relaxed(&relay->count, 0);
    store_relaxed(&relay->state, UNUSED);
    relay->refusals = 0;
}

bool relay_offer(unsigned shard, size_t size_class, void *const *blocks, size_t count) {
    if (count > MOST_BLOCKS / 2) return false;
    struct relay *relay = relay_for(shard, size_class);
    enum state state = load_relaxed(&relay->state);
    if (state == UNUSED) store_relaxed(&relay->state, OFFERED);
    if (state != OPEN) return false;
    lock_acquire(&relay->lock);
    size_t held = load_relaxed(&relay->count), total = held + count;
    bool fits = total <= MOST_BLOCKS && total * classes.size[size_class] <= MOST_BYTES;
    if (fits) {
        memcpy(stacks[relay - relays] + held, blocks, count * sizeof *blocks);
        store_relaxed(&relay->count, total);
    } else if (++relay->refusals > PATIENCE) {
        empty(relay);
    }
    lock_release(&relay->lock);
    return fits;
}

void relays_flush(bool only_idle) {
    for (struct relay *relay = relays; relay < relays_end(); relay++) {
        if (!load_relaxed(&relay->count)) continue;
        if (only_idle && load_relaxed(&relay->state) == OPEN) {
            store_relaxed(&relay->state, OFFERED);
            continue;
        }
        lock_acquire(&relay->lock);
        empty(relay);
        lock_release(&relay->lock);
    }
}

void relays_count_blocks(size_t blocks[CLASS_COUNT]) {
    for (struct relay *relay = relays; relay < relays_end(); relay++)
        blocks[class_of_relay(relay)] += load_relaxed(&relay->count);
}

void relays_each_lock(void (*action)(struct lock *)) {
    for (struct relay *relay = relays; relay < relays_end(); relay++) action(&relay->lock);
}
