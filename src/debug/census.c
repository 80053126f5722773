#include "debug/census.h"

#include "base/bits.h"
#include "debug/record.h"
#include "meta/metadata.h"
#include "os/memory.h"
#include "os/roots.h"
#include "page/clear.h"

#include <errno.h>

#define WORD sizeof(uintptr_t)

static size_t census_bytes(size_t capacity) {
    return sizeof(struct census) + capacity * sizeof(struct entry);
}

static bool count_live(char *block, struct record *record, void *count) {
    (void)block;
    *(size_t *)count += record_state(record) == BLOCK_LIVE;
    return false;
}

static bool add_live(char *block, struct record *record, void *context) {
    struct census *census = context;
    if (record_state(record) == BLOCK_LIVE)
        census->entries[census->count++] = (struct entry){.block = block,
                                                          .size = record->size,
                                                          .serial = record->serial,
                                                          .trace = record->allocated_at,
                                                          .owner = record->owner};
    return census->count == census->capacity;
}

int census_take(struct census **result) {
    size_t capacity = 1024; /* for what running threads add meanwhile */
    records_each(NULL, count_live, &capacity);
    struct census *census = metadata_allocate(census_bytes(capacity), METADATA_SHARED);
    int error = census ? os_peeker_open(&census->peeker) : ENOMEM;
    if (error) {
        if (census) metadata_free(census, census_bytes(capacity));
        return error;
    }
    census->capacity = capacity;
    census->has_swapped = os_has_swapped();
    records_each(NULL, add_live, census);
    *result = census;
    return 0;
}

void census_release(struct census *census) {
    os_peeker_close(&census->peeker);
    metadata_free(census, census_bytes(census->capacity));
}

bool census_still_live(const struct entry *entry) {
    struct record *record = record_of_live(entry->block);
    return record && record->serial == entry->serial;
}

void census_mark(struct census *census, struct entry *entry) {
    const struct rule *rule = &census->rule;
    if ((entry->marks & (rule->mark | rule->required | rule->excluded)) != rule->required) return;
    entry->marks |= rule->mark;
    if (rule->suppression) entry->suppression = rule->suppression;
    if (!rule->spreads) return;
    entry->next_to_scan = census->to_scan;
    census->to_scan = entry;
}

/* A pointer just past the end is all that is left of an empty block, or of an empty array whose
 * count new[] has put in front. */
static bool points_into(const struct entry *entry, uintptr_t word) {
    size_t offset = word - (uintptr_t)entry->block;
    if (offset != entry->size) return offset < entry->size;
    return !offset ||
           (offset == sizeof(size_t) && census_still_live(entry) &&
            record_place(entry->block)->family != BY_MALLOC && *(const size_t *)entry->block == 0);
}

void census_mark_word(struct census *census, uintptr_t word, size_t offset) {
    struct entry *entry = census->entries;
    size_t count = census->count;
    if (!count || word < (uintptr_t)entry->block ||
        word > (uintptr_t)entry[count - 1].block + entry[count - 1].size)
        return;
    for (; count > 1; count -= count / 2)
        if ((uintptr_t)entry[count / 2].block <= word) entry += count / 2;
    if (points_into(entry, word) &&
        (offset == ANY_OFFSET || word - (uintptr_t)entry->block == offset))
        census_mark(census, entry);
}

/* Runtimes reserve terabytes that they never touch. Returns the end of the highest page that may
 * hold something, or `start`. */
static uintptr_t skip_untouched(struct census *census, uintptr_t start, uintptr_t end) {
    unsigned char *pages = (unsigned char *)census->chunk;
    for (size_t count, most = 16; end > start; most = min_size(most * 4, CENSUS_CHUNK)) {
        uintptr_t top = align_up(end, os_page_size);
        count = min_size(most, (top - align_down(start, os_page_size)) / os_page_size);
        uintptr_t bottom = top - count * os_page_size;
        if (!os_resident((void *)bottom, top - bottom, pages)) return end;
        if (page_is_zero((char *)pages, count)) count = 0;
        while (count && !(pages[count - 1] & 1)) count--;
        if (count) return min_size(end, bottom + count * os_page_size);
        end = bottom;
    }
    return start;
}

size_t census_read_down(struct census *census, struct os_range *range) {
    uintptr_t start = align_up((uintptr_t)range->start, WORD);
    uintptr_t end = align_down((uintptr_t)range->start + range->size, WORD);
    for (size_t step = CENSUS_CHUNK; end > start; step = min_size(os_page_size, CENSUS_CHUNK)) {
        if (!census->has_swapped && (end = skip_untouched(census, start, end)) == start) break;
        uintptr_t from = max_size(start, align_down(end - 1, step));
        if (os_peek(&census->peeker, census->chunk, (const void *)from, end - from)) {
            range->size = from - (uintptr_t)range->start;
            return (end - from) / WORD;
        }
        if (step <= os_page_size) end = from;
    }
    return 0;
}

void census_scan(struct census *census, struct os_range range, size_t offset) {
    for (size_t count; (count = census_read_down(census, &range));)
        while (count) census_mark_word(census, census->chunk[--count], offset);
}

/* Only in a block that holds a whole page can the program have closed one. */
__attribute__((no_sanitize("thread"))) void census_scan_block(struct census *census,
                                                              struct entry *entry) {
    if (!census_still_live(entry)) return;
    if (entry->size >= os_page_size) {
        census_scan(census, (struct os_range){entry->block, entry->size}, ANY_OFFSET);
        return;
    }
    const uintptr_t *word = (const uintptr_t *)align_up((uintptr_t)entry->block, WORD);
    for (; (const char *)(word + 1) <= entry->block + entry->size; word++)
        census_mark_word(census, *word, ANY_OFFSET);
}

void census_spread(struct census *census) {
    while (census->to_scan) {
        struct entry *entry = census->to_scan;
        census->to_scan = entry->next_to_scan;
        census_scan_block(census, entry);
    }
}
