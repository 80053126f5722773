#include "debug/record.h"

#include "base/bits.h"
#include "meta/metadata.h"
#include "os/memory.h"
#include "runtime/options.h"

#define SHEET_BYTES (SHEET_RECORDS * RECORD_GRAIN / 2)

_Atomic(struct book *) books[BOOKS];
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
    uint64_t address = (uintptr_t)block;
    lock_acquire(&records_lock);
    _Atomic(struct book *) *book = &books[address >> BOOK_SHIFT];
    if (!*book) *book = metadata_allocate(sizeof(struct book), METADATA_SHARED);
    if (*book) {
        _Atomic(struct record *) *sheet = &(*book)->sheets[(address >> SHEET_SHIFT) % BOOK_SHEETS];
        if (!*sheet) *sheet = make_sheet(dense);
    }
    lock_release(&records_lock);
    return record_place(block);
}

bool records_each(const void *from, bool (*visit)(char *block, struct record *, void *context),
                  void *context) {
    uint64_t address = (uintptr_t)from / RECORD_GRAIN * RECORD_GRAIN;
    while (address >> BOOK_SHIFT < BOOKS) {
        unsigned shift = books[address >> BOOK_SHIFT] ? SHEET_SHIFT : BOOK_SHIFT;
        uint64_t end = ((address >> shift) + 1) << shift;
        struct record *record = record_place((void *)(uintptr_t)address);
        for (; record && address < end; record++, address += RECORD_GRAIN) {
            enum block_state state = record_state(record);
            if (state != BLOCK_LIVE && state != BLOCK_QUARANTINED) continue;
            if (visit((char *)(uintptr_t)address + record->start, record, context)) return true;
        }
        address = end;
    }
    return false;
}
