/* One table, by address, holds the objects of every watch, so that an object that goes to the wrong
 * one is known. Objects are allocated and freed outside its lock. */
#include "runtime/watch.h"

#include "base/bits.h"
#include "base/failure.h"
#include "malloc/mode.h"
#include "meta/metadata.h"
#include "meta/table_room.h"
#include "os/checker.h"
#include "os/message.h"
#include "page/page.h"
#include "runtime/hooks.h"
#include "runtime/maintenance.h"
#include "runtime/options.h"

#include <string.h>

struct entry {
    struct link link;
    struct table_node node;
    struct watch *watch;
    size_t size;
    uint64_t serial; /* from 1, within its watch */
};

struct lock watch_lock = {.rank = RANK_WATCH};
static struct table table;
static _Atomic size_t total_bytes;

struct watch process_watch = {.kind = WATCH_PROCESS};

static bool debugging(void) { return malloc_mode && malloc_mode->allocate_watched; }
static void *object_of(const struct entry *entry) { return (void *)entry->node.key; }

static struct entry *find(const void *object) {
    struct table_node *node = table_find(&table, (uintptr_t)object);
    return node ? (struct entry *)((char *)node - offsetof(struct entry, node)) : NULL;
}

static bool within_limit(struct watch *watch, size_t size) {
    return !watch->limit || size <= watch->limit - watch_bytes(watch);
}

static void attach(struct entry *entry, struct watch *watch) {
    entry->watch = watch;
    entry->serial = ++watch->allocations;
    list_push_back(&watch->entries, &entry->link);
    add_relaxed(&watch->count, 1);
    add_relaxed(&watch->bytes, entry->size);
    store_relaxed(&watch->peak, max_size(watch_peak(watch), watch_bytes(watch)));
}

static void detach(struct entry *entry) {
    struct watch *watch = entry->watch;
    list_remove(&watch->entries, &entry->link);
    subtract_relaxed(&watch->count, 1);
    subtract_relaxed(&watch->bytes, entry->size);
    budget_refund(watch->budget, entry->size);
}

static bool enlist(struct watch *watch, void *object, size_t size) {
    if (!within_limit(watch, size) || !table_make_room(&table)) return false;
    struct entry *entry = metadata_allocate(sizeof *entry, METADATA_SHARED);
    if (!entry) return false;
    *entry = (struct entry){.node.key = (uintptr_t)object, .size = size};
    table_insert(&table, &entry->node);
    add_relaxed(&total_bytes, size);
    attach(entry, watch);
    return true;
}

static void unlist(struct entry *entry) {
    detach(entry);
    table_remove(&table, &entry->node);
    subtract_relaxed(&total_bytes, entry->size);
    metadata_free(entry, sizeof *entry);
}

static void release(struct watch *watch, void *object, size_t size, enum watch_end why) {
    if (debugging())
        malloc_mode->release_watched(watch, object, size, why);
    else
        os_checker_free(object);
}

bool watch_wanted(enum watch_kind kind) {
    engine_ensure_started();
    if (debugging() || malloc_mode == &sanitizer_mode) return true;
    return kind != WATCH_HEAP && options.watch && os_checker_present();
}

static void *refuse(struct watch *watch) {
    atomic_fetch_add(&watch->refusals, 1);
    return out_of_memory();
}

struct watch *watch_create(enum watch_kind kind, const char *name, size_t limit) {
    struct watch *watch = metadata_allocate(sizeof *watch, METADATA_SHARED);
    if (!watch) return out_of_memory();
    watch->kind = kind;
    watch->limit = limit;
    if (name) memcpy(watch->name, name, strnlen(name, sizeof watch->name - 1));
    if (debugging()) malloc_mode->label_watch(watch);
    return watch;
}

void watch_draw_on(struct watch *watch, struct budget *budget) {
    budget_hold(budget);
    watch->budget = budget;
}

static void delete_watch(struct watch *watch) {
    if (watch->budget) budget_drop(watch->budget);
    metadata_free(watch, sizeof *watch);
}

void watch_destroy(struct watch *watch) {
    watch_rewind(watch, 0, END_DESTROY);
    delete_watch(watch);
}

size_t watch_abandon(struct watch *watch) {
    lock_acquire(&watch_lock);
    size_t count = watch_count(watch);
    for (struct entry *entry; (entry = (struct entry *)watch->entries.first);) {
        if (debugging()) {
            unlist(entry);
        } else {
            detach(entry);
            attach(entry, &process_watch);
        }
    }
    watch->abandoned = true;
    if (!watch->borrowers) delete_watch(watch);
    lock_release(&watch_lock);
    return count;
}

/* The checker's blocks count against the process's limit as if they lay side by side. */
static void *checker_allocate(struct watch *watch, size_t size, size_t alignment) {
    if (size > RUN_MOST_BYTES) return NULL;
    for (unsigned attempt = 0;; attempt++) {
        void *object = page_limit_allows(pages_for(load_relaxed(&total_bytes) + size))
                           ? os_checker_allocate(size, alignment, watch != &process_watch)
                           : NULL;
        if (object || !maintenance_make_room(size, attempt)) return object;
    }
}

void *watch_allocate(struct watch *watch, size_t size, size_t alignment, bool zeroed) {
    if (!within_limit(watch, size) || size > RUN_MOST_BYTES ||
        !budget_obtain_bytes(watch->budget, size))
        return refuse(watch);
    void *object = debugging() ? malloc_mode->allocate_watched(watch, size, alignment, zeroed)
                               : checker_allocate(watch, size, alignment);
    if (!object) {
        budget_refund(watch->budget, size);
        return refuse(watch);
    }
    if (zeroed && !debugging()) memset(object, 0, size);
    lock_acquire(&watch_lock);
    bool abandoned = watch->abandoned;
    bool listed = abandoned ? debugging() || enlist(&process_watch, object, size)
                            : enlist(watch, object, size);
    lock_release(&watch_lock);
    if (!listed || abandoned) budget_refund(watch->budget, size);
    if (listed) return object;
    release(watch, object, size, END_FREE);
    return refuse(watch);
}

bool watch_allocate_beside(const void *object, size_t size, size_t alignment, void **result) {
    lock_acquire(&watch_lock);
    struct entry *entry = find(object);
    struct watch *watch = entry ? entry->watch : NULL;
    if (watch) watch->borrowers++;
    lock_release(&watch_lock);
    if (!watch) return false;
    *result = watch_allocate(watch, size, alignment, false);
    lock_acquire(&watch_lock);
    if (!--watch->borrowers && watch->abandoned) delete_watch(watch);
    lock_release(&watch_lock);
    return true;
}

/* The checker knows a double free, or a pointer that it never gave out, and where the block came
 * from. It cannot know of owners. */
static COLD _Noreturn void stop_under_checker(void *object, bool listed) {
    if (listed) message_stop("wrong pool: %p belongs to another pool or arena", object);
    os_checker_free(object);
    message_stop("invalid pointer %p: not a live object of this pool or heap", object);
}

static bool answers_for(const struct watch *watch, const struct entry *entry) {
    return entry &&
           (entry->watch == watch || (watch == &process_watch && entry->watch->kind == WATCH_HEAP));
}

size_t watch_free(struct watch *watch, void *object, size_t size) {
    lock_acquire(&watch_lock);
    struct entry *entry = find(object);
    bool listed = entry, owned = answers_for(watch, entry);
    size_t actual = owned ? entry->size : 0;
    if (owned) unlist(entry);
    lock_release(&watch_lock);

    if (!debugging() && !owned) stop_under_checker(object, listed);
    if (!debugging() && size != SIZE_UNKNOWN && size != actual)
        message_stop("wrong size: %p has %zu bytes, and was freed as %zu", object, actual, size);
    if (owned)
        release(watch, object, size, END_FREE);
    else
        malloc_mode->refuse_watched(watch, object);
    return actual;
}

bool watch_resize(const void *object, size_t size) {
    lock_acquire(&watch_lock);
    struct entry *entry = find(object);
    size_t growth = entry ? excess_over(size, entry->size) : 0;
    bool allowed = !growth || (within_limit(entry->watch, growth) &&
                               budget_charge_bytes(entry->watch->budget, growth));
    if (entry && allowed) {
        struct watch *watch = entry->watch;
        budget_refund(watch->budget, excess_over(entry->size, size));
        add_relaxed(&total_bytes, size - entry->size);
        add_relaxed(&watch->bytes, size - entry->size);
        store_relaxed(&watch->peak, max_size(watch_peak(watch), watch_bytes(watch)));
        entry->size = size;
    }
    lock_release(&watch_lock);
    return allowed;
}

void watch_forget(const void *object) {
    lock_acquire(&watch_lock);
    struct entry *entry = find(object);
    if (entry) unlist(entry);
    lock_release(&watch_lock);
}

size_t watch_size_of(struct watch *watch, const void *object) {
    lock_acquire(&watch_lock);
    struct entry *entry = find(object);
    size_t size = answers_for(watch, entry) ? entry->size : SIZE_UNKNOWN;
    lock_release(&watch_lock);
    return size;
}

struct budget *watch_budget_of(const void *object, enum watch_kind kind) {
    lock_acquire(&watch_lock);
    struct entry *entry = find(object);
    struct budget *budget = entry && entry->watch->kind == kind ? entry->watch->budget : NULL;
    lock_release(&watch_lock);
    return budget;
}

/* The first entry after the one with this serial. `hint` was that entry's object when the lock was
 * last held, and usually still is. */
static struct entry *entry_after(struct watch *watch, uint64_t serial, const struct entry *hint) {
    struct entry *entry = find(object_of(hint));
    if (entry && entry->watch == watch && entry->serial == hint->serial) return entry;
    entry = (struct entry *)watch->entries.first;
    while (entry && entry->serial <= serial) entry = (struct entry *)entry->link.next;
    return entry;
}

int watch_each(struct watch *watch, int (*visit)(void *object, size_t size, void *context),
               void *context) {
    uint64_t last = watch_mark(watch);
    for (struct entry current = {0}, next = {0};;) {
        lock_acquire(&watch_lock);
        struct entry *entry = entry_after(watch, current.serial, &next);
        bool more = entry && entry->serial <= last;
        if (more) current = *entry;
        if (more && current.link.next) next = *(struct entry *)current.link.next;
        lock_release(&watch_lock);
        if (!more) return 0;
        int result = visit(object_of(&current), current.size, context);
        if (result || !current.link.next) return result;
    }
}

uint64_t watch_mark(struct watch *watch) {
    lock_acquire(&watch_lock);
    uint64_t mark = watch->allocations;
    lock_release(&watch_lock);
    return mark;
}

size_t watch_rewind(struct watch *watch, uint64_t mark, enum watch_end why) {
    for (size_t bytes = 0;;) {
        lock_acquire(&watch_lock);
        struct entry *entry = (struct entry *)watch->entries.last;
        void *object = entry && entry->serial > mark ? object_of(entry) : NULL;
        if (object) {
            bytes += entry->size;
            unlist(entry);
        }
        lock_release(&watch_lock);
        if (!object) return bytes;
        release(watch, object, SIZE_UNKNOWN, why);
    }
}
