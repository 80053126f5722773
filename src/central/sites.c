#include "central/sites.h"

#include "base/tuning.h"
#include "central/central.h"
#include "meta/metadata.h"
#include "page/page.h"

/* A group that has had none of its class's last so many misses is free for another site. A column
 * of the table starts afresh after so many entries, which keeps chance collisions rare. */
enum { STALE_MISSES = 1024, MOST_ENTRIES = 256 };

/* A stray call from another site does not show that a program has several busy ones. */
enum { CHANGES_TO_START = 8 };

_Atomic(_Atomic uint8_t *) site_table;

static struct grouping {
    _Atomic uint32_t misses, entries, opened;
    struct group {
        _Atomic uint32_t caller;    /* the low bits of the return address that it serves */
        _Atomic uint32_t missed_at; /* the class's count of misses then */
    } groups[GROUPS - FIRST_GROUP];
} * _Atomic groupings;

/* Until there is a table: the site that missed last in each class. */
static _Atomic uint16_t last_slot[GROUPED_CLASSES];

static void consider_starting(size_t size_class, size_t slot) {
    size_t last = load_relaxed(&last_slot[size_class]);
    if (last == slot + 1) return;
    store_relaxed(&last_slot[size_class], (uint16_t)(slot + 1));
    static _Atomic unsigned changes;
    if (last && load_relaxed(&changes) < CHANGES_TO_START) add_relaxed(&changes, 1);
    if (load_relaxed(&changes) < CHANGES_TO_START || central_counts().spans < SITES_LEAST_HEAP)
        return;

    /* Others would mix their blocks while they left this to one thread, which may be preempted. Of
     * two that bring a table, one wastes its own, untouched. */
    size_t table_bytes = (size_t)SITE_SLOTS * SITE_ROW;
    if (!load_relaxed(&groupings)) {
        char *memory = metadata_allocate_lasting(table_bytes + GROUPED_CLASSES * sizeof *groupings);
        if (!memory) return;
        struct grouping *none = NULL;
        atomic_compare_exchange_strong(&groupings, &none,
                                       (struct grouping *)(memory + table_bytes));
    }
    atomic_store(&site_table, (_Atomic uint8_t *)((char *)atomic_load(&groupings) - table_bytes));
}

/* The group for a site that has none, or NULL. Once all are in use, a return address that keeps
 * coming at new depths is taken for recursion, and shares its first group. But if it is the only
 * one, it is a wrapper's, and its depths are all that tells its callers apart. */
static struct group *choose_group(struct grouping *grouping, uint32_t caller, size_t allowed) {
    uint32_t now = load_relaxed(&grouping->misses), opened = load_relaxed(&grouping->opened);
    struct group *same = NULL;
    bool several = false;
    for (struct group *group = grouping->groups; group < grouping->groups + opened; group++) {
        /* Another thread may have counted further since `now`. */
        if ((int32_t)(now - load_relaxed(&group->missed_at)) > STALE_MISSES) return group;
        if (load_relaxed(&group->caller) != caller)
            several = true;
        else if (!same)
            same = group;
    }
    if (opened == COUNT_OF(grouping->groups)) return several ? same : NULL;
    if (opened >= allowed ||
        !atomic_compare_exchange_strong(&grouping->opened, &opened, opened + 1))
        return NULL;
    return &grouping->groups[opened];
}

size_t sites_note_miss(unsigned shard, size_t bin, uintptr_t site) {
    size_t size_class = class_of_bin(bin), slot = site % SITE_SLOTS;
    size_t size = classes.size[size_class];
    if (size > SITES_MOST_BLOCK || size_class >= GROUPED_CLASSES || !site) return bin;
    size_t allowed =
        central_class_bytes(shard, size_class) / max_size(BYTES_FOR_A_GROUP, 128 * size);
    _Atomic uint8_t *table = atomic_load_explicit(&site_table, memory_order_acquire);
    if (!table && allowed) consider_starting(size_class, slot);
    if (!table || !allowed) return bin;

    struct grouping *grouping = &load_relaxed(&groupings)[size_class];
    uint32_t caller = (uint32_t)(site / SITE_SLOTS);
    add_relaxed(&grouping->misses, 1);
    struct group *group = bin == size_class
                              ? choose_group(grouping, caller, allowed)
                              : &grouping->groups[bin / GROUPED_CLASSES - FIRST_GROUP];
    if (!group) return bin;
    store_relaxed(&group->missed_at, load_relaxed(&grouping->misses));
    if (bin != size_class) return bin;

    _Atomic uint8_t *column = table + size_class;
    add_relaxed(&grouping->entries, 1);
    if (load_relaxed(&grouping->entries) % MOST_ENTRIES == 0)
        for (size_t i = 0; i < SITE_SLOTS; i++)
            if (load_relaxed(&column[i * SITE_ROW])) store_relaxed(&column[i * SITE_ROW], 0);
    size_t distance = (size_t)(group - grouping->groups + FIRST_GROUP) * GROUPED_CLASSES;
    store_relaxed(&group->caller, caller);
    store_relaxed(&column[slot * SITE_ROW], (uint8_t)(distance / SITE_SCALE));
    return size_class + distance;
}
