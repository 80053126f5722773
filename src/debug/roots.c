/* The roots are the registers and every mapping, less Tarn's heap and records and the parts of
 * stacks that are not in use. Globals, thread storage and other allocators' memory need no search
 * of their own that way. */
#include "debug/roots.h"

#include "base/bits.h"
#include "debug/quarantine.h"
#include "debug/trace.h"
#include "meta/metadata.h"
#include "os/debug.h"
#include "os/roots.h"
#include "page/page.h"
#include "runtime/world.h"

#include <errno.h>

struct hole {
    uintptr_t start, end;
};

struct search {
    struct census *census;
    struct hole *holes; /* in address order. While this is NULL they are only counted */
    size_t hole_count;
    struct hole heap;       /* adjacent runs that are not yet among the holes */
    struct os_range unused; /* of the stack that was found last */
};

static void add_hole(void *start, size_t size, void *context) {
    struct search *search = context;
    size_t at = search->hole_count++;
    if (!search->holes) return;
    for (; at && search->holes[at - 1].start > (uintptr_t)start; at--)
        search->holes[at] = search->holes[at - 1];
    search->holes[at] = (struct hole){(uintptr_t)start, (uintptr_t)start + size};
}

static void add_heap(struct search *search) {
    add_hole((void *)search->heap.start, search->heap.end - search->heap.start, search);
}

static void add_run(struct run *run, void *context) {
    struct search *search = context;
    if ((uintptr_t)run->start != search->heap.end) {
        add_heap(search);
        search->heap.start = (uintptr_t)run->start;
    }
    search->heap.end = (uintptr_t)run->start + run_bytes(run);
}

static void list_holes(struct search *search, const struct os_module *tarn) {
    search->hole_count = 0;
    search->heap = (struct hole){0};
    page_each_run(add_run, search);
    add_heap(search);
    metadata_each_range(add_hole, search);
    if (tarn) add_hole((void *)tarn->start, tarn->end - tarn->start, search);
}

/* Downwards, so that a stack's record comes before the stack. */
static void scan_part(struct search *search, uintptr_t start, uintptr_t end) {
    struct census *census = search->census;
    struct os_range rest = {(const void *)start, end - start};
    uintptr_t above = 0;
    for (size_t count; (count = census_read_down(census, &rest));)
        while (count--) {
            uintptr_t word = census->chunk[count], unused = (uintptr_t)search->unused.start;
            uintptr_t address = align_up(start + rest.size, sizeof word) + count * sizeof word;
            if (address - unused < search->unused.size) {
                rest.size = excess_over(unused, start);
                break;
            }
            struct os_stack stack;
            if (unlikely(os_may_describe_stack(address, word, above)) &&
                os_stack_described_at(&census->peeker, address, start, &stack)) {
                search->unused = stack.unused;
                census_scan(census, stack.record,
                            OS_STORAGE_TABLE_OFFSET); /* this reuses `chunk` */
                rest.size = address - start;
                break;
            }
            census_mark_word(census, word, ANY_OFFSET);
            above = word;
        }
}

static void scan_mapping(struct os_range mapping, void *context) {
    struct search *search = context;
    uintptr_t start = (uintptr_t)mapping.start, end = start + mapping.size;
    for (size_t i = search->hole_count; i-- && end > start;) {
        struct hole hole = search->holes[i];
        if (hole.start >= end) continue;
        if (hole.end < end) scan_part(search, max_size(hole.end, start), end);
        end = hole.start;
    }
    if (end > start) scan_part(search, start, end);
}

static void scan_registers(struct os_range registers, void *census) {
    census_scan(census, registers, ANY_OFFSET);
}

/* Tarn's variables hold the contexts that the program gave it, and addresses of pages that merely
 * happen to lie in a block. As part of another module, they cannot be told from that module's. */
static const struct os_module *own_module(const struct module *modules) {
    const struct os_module *module = modules_find(modules, (const char *)roots_mark_kept + 1);
    return module && module->kind == MODULE_TARN ? module : NULL;
}

static int mark_reached(struct census *census, const struct os_module *tarn, uint64_t inherited,
                        const void *own_stack) {
    if (!census->count) return 0;
    struct search search = {.census = census};
    list_holes(&search, tarn);
    size_t bytes = (search.hole_count + 1) * sizeof *search.holes; /* this may add a hole */
    if (!(search.holes = metadata_allocate(bytes, METADATA_SHARED))) return ENOMEM;
    list_holes(&search, tarn);

    census->rule = (struct rule){.mark = MARK_REACHED, .spreads = true};
    census_mark_word(census, (uintptr_t)own_stack, ANY_OFFSET); /* a fiber's may be a block */
    os_each_saved_registers(scan_registers, census);
    int error = os_each_mapping(scan_mapping, &search);
    for (size_t i = 0; tarn && i < COUNT_OF(tarn->variables); i++)
        census_scan(census, tarn->variables[i], 0);
    for (struct entry *entry = census->entries; entry < census->entries + census->count; entry++)
        if (entry->serial <= inherited) census_mark(census, entry);
    census_spread(census);
    metadata_free(search.holes, bytes);
    return error;
}

int roots_mark_reached(struct census **census, const struct module *modules, uint64_t inherited,
                       const void *own_stack) {
    void *room = metadata_allocate(OS_PAUSE_ROOM, METADATA_SHARED);
    if (!room) return ENOMEM;
    world_stop();
    os_pause_threads(room, own_stack);
    int error = census_take(census);
    if (!error) error = mark_reached(*census, own_module(modules), inherited, own_stack);
    os_resume_threads();
    world_resume();
    return error;
}

static enum module_kind allocating_module(const struct module *modules, uint32_t number) {
    const struct trace *trace = trace_of(number);
    const struct os_module *module = trace->depth ? modules_find(modules, *trace->frames) : NULL;
    return module ? module->kind : MODULE_OTHER;
}

/* Those libraries allocate both for themselves (a stream's buffer) and for their callers (strdup).
 * A block that they allocated is their own if their variables lead to it. */
void roots_mark_kept(struct census *census, const struct module *modules) {
    struct os_range thread = os_thread_record();
    quarantine_each_lock(lock_acquire);
    census->rule = (struct rule){.mark = MARK_KEPT, .required = MARK_BY_RUNTIME, .spreads = true};
    for (struct entry *entry = census->entries; entry < census->entries + census->count; entry++) {
        enum module_kind kind = allocating_module(modules, entry->trace);
        if (kind >= MODULE_RUNTIME) entry->marks |= MARK_BY_RUNTIME;
        if (kind == MODULE_LOADER) census_mark(census, entry);
    }
    census_scan(census, thread, ANY_OFFSET);
    for (const struct module *module = modules; module; module = module->next) {
        const struct os_module *facts = &module->facts;
        for (size_t i = 0; facts->kind >= MODULE_RUNTIME && i < COUNT_OF(facts->variables); i++)
            census_scan(census, facts->variables[i], ANY_OFFSET);
    }
    census_spread(census);
    quarantine_each_lock(lock_release);
}
