/* Names the frames of a stack, and tells the user's code from the system's. */
#include "symbols.h"
#include "support.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

char *__cxa_demangle(const char *symbol, char *buffer, size_t *length, int *status);

/* Whose code a frame is, in shell patterns. Symbols matter where there is no debug information,
 * or where a library was linked statically. */

static const char *const allocator_modules[] = {"libtarn.so*", "libtarn-malloc*", NULL};
static const char *const allocator_symbols[] = {
    "malloc",   "calloc", "realloc", "reallocarray", "aligned_alloc", "posix_memalign",
    "memalign", "valloc", "pvalloc", "_Zn[wa][mj]*", "tarn_*alloc*",  NULL};
static const char *const sampler_files[] = {"*src/profile/sampler.c", NULL};
static const char *const system_modules[] = {
    "libc.so*",     "libc-[0-9]*", "libpthread[.-]*", "ld-linux*",     "ld-musl*", "ld-[0-9]*",
    "libgcc_s.so*", "libc++.so*",  "libc++abi.so*",   "libstdc++.so*", NULL};
static const char *const system_files[] = {"/usr/include/*",  "*/lib/gcc/*",      "*/lib/clang/*",
                                           "*/include/c++/*", "*/include/tarn/*", NULL};
static const char *const system_symbols[] = {
    "_ZS[tabsiod]*", "_ZNS[tabsiod]*", "_ZNKS[tabsiod]*", "_ZN9__gnu_cxx*", "_ZN4tarn*", "tarn_*",
    "strdup",        "strndup",        "__strdup",        "__libc_*",       "_start",    NULL};

static bool matches(const char *text, const char *const *patterns) {
    for (; text && *patterns; patterns++)
        if (fnmatch(*patterns, text, 0) == 0) return true;
    return false;
}

/* Returns the tree's item that equals `key`. If there is none, a copy of `key` is added. */
static void *intern(void **tree, const void *key, size_t size,
                    int (*order)(const void *, const void *), bool *added) {
    void **found = must(tsearch(key, tree, order));
    *added = *found == key;
    if (*added) *found = memcpy(must(malloc(size)), key, size);
    return *found;
}

/* Frames */

/* Cuts "ns::f(int (*)()) const [clone .cold]" down to "ns::f". */
static void drop_parameters(char *name) {
    char *at = strrchr(name, ')');
    if (!at || strstr(at, "::")) return;
    for (int depth = 0; at > name; at--) {
        depth += (*at == ')') - (*at == '(');
        if (depth == 0) {
            *at = '\0';
            return;
        }
    }
}

static char *function_name(const char *symbol) {
    if (!symbol) return text_printable("?");
    int status;
    char *demangled =
        text_starts_with(symbol, "_Z") ? __cxa_demangle(symbol, NULL, NULL, &status) : NULL;
    if (demangled) drop_parameters(demangled);
    char *name = text_printable(demangled ? demangled : symbol);
    free(demangled);
    return name;
}

static char *place_name(const source_position *at, const char *module_name, uint64_t address) {
    char *place;
    if (at->file && *at->file != '/' && at->folder && *at->folder == '/')
        place = text_format("%s/%s:%d", at->folder, at->file, at->line);
    else if (at->file)
        place = text_format("%s:%d", at->file, at->line);
    else
        place = text_format("%s%s0x%" PRIx64, module_name, *module_name ? "+" : "", address);
    char *printable = text_printable(place);
    free(place);
    return printable;
}

static int frame_order(const void *left, const void *right) {
    const frame *a = left, *b = right;
    int order = strcmp(a->place, b->place);
    return order ? order : strcmp(a->function, b->function);
}

static const frame *frame_for(const source_position *at, const char *module_name,
                              uint64_t address) {
    static void *frames;
    char *function = function_name(at->symbol), *place = place_name(at, module_name, address);
    bool added;
    frame *found = intern(&frames, &(frame){.function = function, .place = place}, sizeof(frame),
                          frame_order, &added);
    if (!added) {
        free(function);
        free(place);
        return found;
    }
    found->has_line = at->file;
    found->allocator =
        matches(module_name, allocator_modules) || matches(at->symbol, allocator_symbols);
    found->sampler = matches(at->file, sampler_files);
    found->system = found->allocator || matches(module_name, system_modules) ||
                    matches(at->file, system_files) || matches(at->symbol, system_symbols);
    return found;
}

/* Files */

typedef struct {
    const char *path, *build_id;
    debuginfo *info;
} known_file;

static int file_order(const void *left, const void *right) {
    const known_file *a = left, *b = right;
    int order = strcmp(a->path, b->path);
    return order ? order : strcmp(a->build_id, b->build_id);
}

debuginfo *symbols_file(const snapshot *shot, const module *loaded) {
    static void *files;
    bool added;
    known_file *file = intern(&files, &(known_file){loaded->path, loaded->build_id, NULL},
                              sizeof *file, file_order, &added);
    if (added) file->info = debuginfo_open(loaded, shot->totals.time_ms);
    return file->info;
}

/* Stacks */

/* The frames at one return address: several, where calls were inlined. */
typedef struct {
    uint64_t address;
    const frame **frames;
    size_t count;
} location;

static int location_order(const void *a, const void *b) {
    return order_of(((const location *)a)->address, ((const location *)b)->address);
}

static void location_resolve(location *at, const snapshot *shot) {
    /* A return address may already belong to the next line, or even the next function. */
    uint64_t call = at->address ? at->address - 1 : 0;
    const module *loaded = snapshot_module_at(shot, call);
    debuginfo *info = loaded ? symbols_file(shot, loaded) : NULL;
    if (loaded) call -= loaded->bias;

    source_position positions[MAX_INLINED];
    positions[0] = (source_position){0};
    at->count = info ? debuginfo_find(info, call, positions) : 1;
    at->frames = allocate_zeroed(at->count, sizeof *at->frames);
    for (size_t i = 0; i < at->count; i++)
        at->frames[i] = frame_for(&positions[i], loaded ? text_base_name(loaded->path) : "", call);
}

static void location_free(void *at) {
    free(((location *)at)->frames);
    free(at);
}

static void trace_add(trace *stack, const frame *added) {
    stack->frames = make_room(stack->frames, stack->depth, sizeof *stack->frames);
    stack->frames[stack->depth++] = added;
}

/* Drops the allocator's own frames. Where it was linked statically, those inside the allocation
 * function have names like any other, and that function may have left by a tail call. Returns how
 * many it dropped. */
static size_t trace_drop_allocator(trace *stack) {
    size_t first = 0;
    while (first < stack->depth && !stack->frames[first]->allocator) first++;
    if (first == stack->depth)
        for (first = 0; first < stack->depth && stack->frames[first]->sampler;) first++;
    while (first < stack->depth && stack->frames[first]->allocator) first++;
    if (first == stack->depth) return 0;
    stack->depth -= first;
    memmove(stack->frames, stack->frames + first, stack->depth * sizeof *stack->frames);
    return first;
}

static size_t trace_find_own(const trace *stack) {
    for (size_t i = 0; i < stack->depth; i++)
        if (!stack->frames[i]->system) return i;
    return 0;
}

trace *symbols_trace(const snapshot *shot) {
    static const frame unknown = {.function = "?", .place = "(no stack)"};
    trace *traces = allocate_zeroed(shot->site_count, sizeof *traces);
    void *locations = NULL;
    for (size_t i = 0; i < shot->site_count; i++) {
        const site *call = &shot->sites[i];
        trace *stack = &traces[i];
        size_t *ends = allocate_zeroed(call->depth, sizeof *ends); /* of each address's frames */
        for (size_t level = 0; level < call->depth; level++) {
            bool added;
            location *at = intern(&locations, &(location){.address = call->stack[level]},
                                  sizeof *at, location_order, &added);
            if (added) location_resolve(at, shot);
            for (size_t j = 0; j < at->count; j++) trace_add(stack, at->frames[j]);
            ends[level] = stack->depth;
        }
        if (!stack->depth) trace_add(stack, &unknown);
        size_t dropped = trace_drop_allocator(stack);
        while (stack->skipped < call->depth && ends[stack->skipped] <= dropped) stack->skipped++;
        free(ends);
        stack->own = trace_find_own(stack);
    }
    tdestroy(locations, location_free);
    return traces;
}
