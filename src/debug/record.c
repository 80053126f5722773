#include "debug/record.h"

#include "base/bits.h"
#include "meta/metadata.h"
#include "os/memory.h"
#include "runtime/options.h"

#define SHEET_BYTES (SHEET_RECORDS * RECORD_GRAIN / 2)

_Atomic(struct book *) books[BOOKS];
unsigned grain_shift = FINE_SHIFT;
struct lock records_lock;

/* Small blocks use all of their sheet, in an order that misses the TLB unless it is a huge page. A
 * small heap does without. */
static struct record *make_sheet(bool dense) {
    static size_t made;
    bool huge = dense && ++made > 2 && options.huge_pages != HUGE_PAGES_OFF;
    char *sheet = metadata_allocate(SHEET_BYTES * (huge ? 2 : 1), METADATA_SHARED);
    if (sheet && huge) {
        sheet = (char *)align_up((uintptr_t)sheet, SHEET_BYTES);
        os_advise_huge(sheet, SHEET_BYTES, true);
    }
    return (struct record *)sheet;
}

struct record *record_make_place(const void *block, bool dense) {
    uint64_t grain = (uintptr_t)block >> grain_shift;
    lock_acquire(&records_lock);
    _Atomic(struct book *) *book = &books[grain >> BOOK_SHIFT];
    if (!*book) *book = metadata_allocate(sizeof(struct book), METADATA_SHARED);
    if (*book) {
        _Atomic(struct record *) *sheet = &(*book)->sheets[(grain >> SHEET_SHIFT) % BOOK_SHEETS];
        if (!*sheet) *sheet = make_sheet(dense);
    }
    lock_release(&records_lock);
    return record_place(block);
}

/* The first record of the sheet for this grain, or NULL. `*mask` covers the grains that share the
 * answer. */
static struct record *sheet_around(uint64_t grain, uint64_t *mask) {
    struct book *book = books[grain >> BOOK_SHIFT];
    *mask = ((uint64_t)1 << (book ? SHEET_SHIFT : BOOK_SHIFT)) - 1;
    return book ? book->sheets[(grain >> SHEET_SHIFT) % BOOK_SHEETS] : NULL;
}

static char *block_of(const struct record *record, uint64_t grain) {
    enum block_state state = record_state(record);
    if (state != BLOCK_LIVE && state != BLOCK_QUARANTINED) return NULL;
    return (char *)(uintptr_t)((grain << grain_shift) + record->start);
}

bool records_each(const void *from, bool (*visit)(char *block, struct record *, void *context),
                  void *context) {
    uint64_t grain = (uintptr_t)from >> grain_shift, mask;
    while (grain >> BOOK_SHIFT < BOOKS) {
        struct record *sheet = sheet_around(grain, &mask);
        uint64_t end = (grain | mask) + 1;
        for (; sheet && grain < end; grain++) {
            char *block = block_of(&sheet[grain & mask], grain);
            if (block && visit(block, &sheet[grain & mask], context)) return true;
        }
        grain = end;
    }
    return false;
}

char *records_last_from(const void *address) {
    for (uint64_t grain = (uintptr_t)address >> grain_shift, mask; grain >> BOOK_SHIFT < BOOKS;
         grain--) {
        struct record *sheet = sheet_around(grain, &mask);
        char *block = sheet ? block_of(&sheet[grain & mask], grain) : NULL;
        if (block) return block;
        if (!sheet) grain &= ~mask;
    }
    return NULL;
}
