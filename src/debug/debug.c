/* Each call checks what it is given against the block's record. Blocks of pools, arenas and private
 * heaps come here through runtime/watch.h, which knows whose they are. */
#include "debug/debug.h"

#include "base/failure.h"
#include "central/class.h"
#include "debug/block.h"
#include "debug/misuse.h"
#include "debug/quarantine.h"
#include "debug/report.h"
#include "heap/private.h"
#include "malloc/thread.h"
#include "os/debug.h"
#include "os/message.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* realloc moves a block to expose stale pointers, but one of this size grows in place while it can,
 * so that small steps cost linear time. */
#define GROWS_IN_PLACE (4 * KIB)

struct serials serials;

ALWAYS_INLINE uint64_t next_serial(void) {
    if (!os_single_threaded())
        return atomic_fetch_add_explicit(&serials.latest, 1, memory_order_relaxed) + 1;
    add_relaxed(&serials.latest, 1);
    return load_relaxed(&serials.latest);
}

/* Gives an allocation its number, or 0 if it is to fail. A report's own do not count. */
ALWAYS_INLINE uint64_t admit(size_t size) {
    if (unlikely(report_in_progress)) return 1;
    uint64_t serial = next_serial();
    if (unlikely(serial == load_relaxed(&serials.break_at))) {
        message_print("stopping at allocation number %" PRIu64 ", of %zu bytes", serial, size);
        os_break();
    }
    return unlikely(serial == load_relaxed(&serials.fail_at)) ? 0 : serial;
}

struct request {
    size_t size, spare, alignment;
    bool zeroed;
    unsigned family;
    uint32_t owner;
};

ALWAYS_INLINE void *create(struct request request, uint64_t serial) {
    if (unlikely(!serial)) return out_of_memory();
    struct record *record;
    char *block;
    while (unlikely(!(block = block_take(request.size, request.spare, request.alignment,
                                         request.zeroed, &record))))
        if (request.size > RUN_MOST_BYTES || !quarantine_drain()) return out_of_memory();
    record->serial = serial & SERIAL_MASK;
    record->allocated_at = trace_here();
    record->freed_at = 0;
    record->owner = request.owner;
    record->family = request.family & 0xf;
    record->end = END_FREE;
    record_set_state(record, BLOCK_LIVE);
    if (unlikely(record->fenced)) os_watch_faults(&guard_page_watcher);
    return block;
}

static NOINLINE void *allocate_privately(size_t size, size_t alignment, unsigned flags) {
    void *block = watch_allocate(private_watch(self.heap), size, alignment, flags & CALL_ZEROED);
    if (!block) return NULL;
    struct lock *lock = quarantine_lock();
    lock_acquire(lock);
    record_place(block)->family = flags & BY_MASK;
    lock_release(lock);
    return block;
}

static void *allocate(size_t size, size_t alignment, unsigned flags) {
    alignment = max_size(alignment, BLOCK_ALIGNMENT);
    if (unlikely(self.heap) && !report_in_progress)
        return allocate_privately(size, alignment, flags);
    return create((struct request){.size = size,
                                   .alignment = alignment,
                                   .zeroed = flags & CALL_ZEROED,
                                   .family = flags & BY_MASK},
                  admit(size));
}

/* The record of a block that malloc's or new's family may take, or NULL after a report. */
ALWAYS_INLINE struct record *accept(const char *block, struct call call) {
    struct record *record = record_of_live(block);
    if (unlikely(!record || record->family == BY_OWNER)) {
        misuse_report_pointer(block, call);
        return NULL;
    }
    if (unlikely(record->family != call.family) && record->family != BY_UNKNOWN &&
        call.family != BY_UNKNOWN)
        misuse_report_call(TARN_MISUSE_MISMATCHED_FREE, block, record, call);
    else if (call.size != SIZE_UNKNOWN && unlikely(call.size != record->size))
        misuse_report_call(TARN_MISUSE_WRONG_SIZE, block, record, call);
    return record;
}

ALWAYS_INLINE void dispose(char *block, struct record *record, uint32_t trace, struct call call) {
    if (unlikely(record->owner)) watch_forget(block);
    if (unlikely(record->fenced)) os_watch_faults(&guard_page_watcher);
    if (unlikely(!quarantine_admit(block, record, trace, END_FREE)))
        misuse_report_pointer(block, call);
}

static void release(void *block, size_t size, unsigned flags) {
    __builtin_prefetch(record_place(block));
    __builtin_prefetch((char *)block - GUARD_BYTES);
    __builtin_prefetch((char *)block - GUARD_BYTES + CACHE_LINE);
    uint32_t trace = trace_here();
    struct call call = {.family = flags & BY_MASK, .size = size};
    struct record *record = accept(block, call);
    if (likely(record)) dispose(block, record, trace, call);
}

static bool grow_in_place(char *block, struct record *record, size_t size, uint64_t serial) {
    uint32_t trace = trace_here();
    struct lock *lock = quarantine_lock();
    lock_acquire(lock);
    bool grown = !block_check_live(block, record) && block_has_room(block, record, size);
    if (grown) {
        block_resize(block, record, size);
        record->serial = serial & SERIAL_MASK;
        record->allocated_at = trace;
        record->family = BY_MALLOC;
    }
    lock_release(lock);
    return grown;
}

static void *resize(void *block, size_t alignment, size_t size) {
    alignment = max_size(alignment, BLOCK_ALIGNMENT);
    struct call call = {.name = "realloc", .family = BY_MALLOC, .size = SIZE_UNKNOWN};
    struct record *record = accept(block, call);
    if (!record) return out_of_memory();
    void *moved;
    if (!record->owner || !watch_allocate_beside(block, size, alignment, &moved)) {
        uint64_t serial = admit(size);
        bool growing = size >= record->size && record->size >= GROWS_IN_PLACE;
        bool aligned = (uintptr_t)block % alignment == 0;
        if (serial && growing && aligned && grow_in_place(block, record, size, serial))
            return block;
        moved = create((struct request){.size = size,
                                        .spare = growing ? record->size / 4 : 0,
                                        .alignment = alignment},
                       serial);
    }
    if (!moved) return NULL;
    memcpy(moved, block, min_size(size, record->size));
    dispose(block, record, record_place(moved)->allocated_at, call);
    return moved;
}

/* New guards would hide the damage to the old ones, so that is reported first. */
static bool resize_in_place(void *block, size_t size) {
    struct call call = {.name = "tarn_resize", .family = BY_UNKNOWN, .size = SIZE_UNKNOWN};
    struct record *record = accept(block, call);
    if (!record || !block_has_room(block, record, size)) return false;
    if (block_check_live(block, record)) misuse_check_all(false);
    if (record->owner && !watch_resize(block, size)) return false;
    struct lock *lock = quarantine_lock();
    lock_acquire(lock);
    block_resize(block, record, size);
    lock_release(lock);
    return true;
}

static size_t usable_size(const void *block) {
    struct call call = {.name = "malloc_usable_size", .family = BY_UNKNOWN, .size = SIZE_UNKNOWN};
    struct record *record = accept(block, call);
    return record ? record->size : 0;
}

static void label_watch(struct watch *watch) {
    static const char *const kinds[] = {[WATCH_POOL] = "pool",
                                        [WATCH_MULTIPOOL] = "multipool",
                                        [WATCH_ARENA] = "arena",
                                        [WATCH_HEAP] = "heap"};
    char note[TRACE_NOTE_SIZE];
    if (*watch->name)
        snprintf(note, sizeof note, "%s \"%s\"", kinds[watch->kind], watch->name);
    else
        snprintf(note, sizeof note, "unnamed %s", kinds[watch->kind]);
    watch->label = trace_with_note(trace_here(), note);
}

static void *allocate_watched(struct watch *watch, size_t size, size_t alignment, bool zeroed) {
    bool of_heap = watch->kind == WATCH_HEAP;
    return create(
        (struct request){.size = size,
                         .alignment = of_heap ? max_size(alignment, BLOCK_ALIGNMENT) : alignment,
                         .zeroed = zeroed,
                         .family = of_heap ? BY_MALLOC : BY_OWNER,
                         .owner = watch->label},
        admit(size));
}

static void refuse_watched(struct watch *watch, void *object) {
    misuse_report_pointer(object, (struct call){.family = BY_OWNER, .owner = watch->label});
}

static void release_watched(struct watch *watch, void *object, size_t size, unsigned why) {
    struct record *record = record_of_live(object);
    if (record && size != SIZE_UNKNOWN && size != record->size)
        misuse_report_call(TARN_MISUSE_WRONG_SIZE, object, record,
                           (struct call){.family = BY_OWNER, .size = size, .owner = watch->label});
    if (!record || !quarantine_admit(object, record, trace_here(), why))
        refuse_watched(watch, object);
}

static void each_lock(void (*action)(struct lock *)) {
    quarantine_each_lock(action);
    action(&records_lock);
    action(&traces_lock);
}

const struct mode debug_mode = {
    .allocate = allocate,
    .release = release,
    .resize = resize,
    .resize_in_place = resize_in_place,
    .usable_size = usable_size,
    .each_lock = each_lock,
    .label_watch = label_watch,
    .allocate_watched = allocate_watched,
    .release_watched = release_watched,
    .refuse_watched = refuse_watched,
};
