#include "check/record.h"

#include "page/metadata.h"

#define SHEET_BYTES (SHEET_RECORDS * sizeof(struct record))

_Atomic(struct book *) books[BOOKS];
struct lock records_lock;

struct record *record_make_place(const void *block) {
    uint64_t address = (uintptr_t)block;
    lock_acquire(&records_lock);
    _Atomic(struct book *) *book = &books[address >> BOOK_SHIFT];
    if (!*book) *book = metadata_allocate(sizeof(struct book), METADATA_COMMON_LANE);
    if (*book) {
        _Atomic(struct record *) *sheet = &(*book)->sheets[(address >> SHEET_SHIFT) % BOOK_SHEETS];
        if (!*sheet) *sheet = metadata_allocate(SHEET_BYTES, METADATA_COMMON_LANE);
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
