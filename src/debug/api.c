/* The functions of <tarn/debug.h>. */
#include <tarn/debug.h>

#include "base/bits.h"
#include "debug/debug.h"
#include "debug/leaks.h"
#include "debug/misuse.h"
#include "debug/quarantine.h"
#include "debug/trace.h"

#include <stdio.h>
#include <string.h>

static bool debugging(void) {
    engine_ensure_started();
    return malloc_mode == &debug_mode;
}

bool tarn_debugging(void) { return debugging(); }
size_t tarn_check(void) { return debugging() ? misuse_check_all(false) : 0; }
uint64_t tarn_checkpoint(void) { return load_relaxed(&serials.latest); }

size_t tarn_report_leaks(uint64_t checkpoint) {
    return debugging() ? leaks_list_live(checkpoint) : 0;
}

void tarn_break_at(uint64_t serial) {
    if (debugging()) store_relaxed(&serials.break_at, serial);
}

void tarn_fail_at(uint64_t serial) {
    if (debugging()) store_relaxed(&serials.fail_at, serial);
}

void tarn_on_misuse(tarn_misuse_handler *handler, void *context) {
    if (debugging()) misuse_set_handler(handler, context);
}

void *tarn_note_source(void *block, const char *file, int line) {
    struct record *record = debugging() && file ? record_of_live(block) : NULL;
    if (!record) return block;

    /* Of a long path, the end says more. */
    enum { MOST_LETTERS = TRACE_NOTE_SIZE - sizeof ":-2147483648" };
    char note[TRACE_NOTE_SIZE];
    snprintf(note, sizeof note, "%s:%d", file + excess_over(strlen(file), MOST_LETTERS), line);
    uint32_t noted = trace_with_note(record->allocated_at, note);

    struct lock *lock = quarantine_lock();
    lock_acquire(lock);
    if (noted) record->allocated_at = noted;
    lock_release(lock);
    return block;
}
