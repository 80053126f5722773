/* Linear probing, in a table that is kept between an eighth and a half full. */
#include "pool/ledger.h"

#include "base/bits.h"
#include "heap/thread.h"
#include "page/metadata.h"

enum { LEAST_SLOTS = 64 };

static size_t home_slot(const struct ledger *ledger, const void *block) {
    uint64_t hash = (uintptr_t)block * UINT64_C(0x9E3779B97F4A7C15);
    return (size_t)((hash ^ hash >> 32) * UINT64_C(0x9E3779B97F4A7C15) >>
                    (64 - lowest_bit(ledger->slots)));
}

/* The slot that has the block, or the empty one where it belongs. */
static size_t find(const struct ledger *ledger, const void *block) {
    size_t slot = home_slot(ledger, block);
    while (ledger->entries[slot].block && ledger->entries[slot].block != block)
        slot = (slot + 1) & (ledger->slots - 1);
    return slot;
}

static void free_table(struct ledger *ledger) {
    if (ledger->slots) metadata_free(ledger->entries, ledger->slots * sizeof *ledger->entries);
}

static bool resize(struct ledger *ledger, size_t slots) {
    struct ledger old = *ledger;
    struct ledger_entry *entries = metadata_allocate(slots * sizeof *entries, self.shard);
    if (!entries) return false;
    ledger->entries = entries;
    ledger->slots = slots;
    for (size_t slot = 0; slot < old.slots; slot++)
        if (old.entries[slot].block)
            entries[find(ledger, old.entries[slot].block)] = old.entries[slot];
    free_table(&old);
    return true;
}

bool ledger_add(struct ledger *ledger, void *block, size_t size) {
    bool crowded = ledger->count >= ledger->slots / 2;
    if (crowded && !resize(ledger, max_size(2 * ledger->slots, LEAST_SLOTS))) return false;
    ledger->entries[find(ledger, block)] = (struct ledger_entry){block, size};
    ledger->count++;
    return true;
}

size_t ledger_remove(struct ledger *ledger, const void *block) {
    if (!ledger->count) return 0;
    struct ledger_entry *entries = ledger->entries;
    size_t hole = find(ledger, block), size = entries[hole].size, mask = ledger->slots - 1;
    if (!entries[hole].block) return 0;

    /* Each entry that had to probe past the hole moves back into it. */
    for (size_t slot = (hole + 1) & mask; entries[slot].block; slot = (slot + 1) & mask) {
        if (((slot - home_slot(ledger, entries[slot].block)) & mask) < ((slot - hole) & mask))
            continue;
        entries[hole] = entries[slot];
        hole = slot;
    }
    entries[hole].block = NULL;
    if (--ledger->count < ledger->slots / 8 && ledger->slots > LEAST_SLOTS)
        resize(ledger, ledger->slots / 2);
    return size;
}

void ledger_end(struct ledger *ledger, void (*release)(void *block)) {
    for (size_t slot = 0; slot < ledger->slots; slot++)
        if (ledger->entries[slot].block) release(ledger->entries[slot].block);
    free_table(ledger);
}
