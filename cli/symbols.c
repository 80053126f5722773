/* Turns the addresses of each stack into frames, and finds the one to blame. */
#include "symbols.h"
#include "support.h"

#include <stdlib.h>
#include <string.h>

/* Files */

typedef struct {
    const char *path, *build_id;
    debuginfo *info;
    void *locations; /* a tree of those that have been looked up */
} known_file;

static int file_order(const void *left, const void *right) {
    const known_file *a = left, *b = right;
    int order = strcmp(a->path, b->path);
    return order ? order : strcmp(a->build_id, b->build_id);
}

/* Each is opened and warned about only once. */
static known_file *file_of(const snapshot *shot, const module *loaded) {
    static known_file nowhere = {.path = ""};
    static void *files;
    if (!loaded) return &nowhere;
    bool added;
    known_file *file = intern(&files, &(known_file){loaded->path, loaded->build_id, NULL, NULL},
                              sizeof *file, file_order, &added);
    if (added) {
        file->path = must(strdup(loaded->path));
        file->build_id = must(strdup(loaded->build_id));
        file->info = debuginfo_open(loaded, shot->totals.time_ms);
    }
    return file;
}

/* Stacks */

/* The frames at one address of a file: several, where calls were inlined. */
typedef struct {
    uint64_t address;
    const frame **frames;
    size_t count;
} location;

static int location_order(const void *a, const void *b) {
    return order_of(((const location *)a)->address, ((const location *)b)->address);
}

/* `files` remembers the file of each module of the snapshot. */
static const location *location_of(const snapshot *shot, known_file **files, uint64_t address) {
    /* A return address may already belong to the next line, or even the next function. */
    uint64_t call = address ? address - 1 : 0;
    const module *loaded = snapshot_module_at(shot, call);
    known_file **file = &files[loaded ? (size_t)(loaded - shot->modules) : shot->module_count];
    if (!*file) *file = file_of(shot, loaded);
    if (loaded) call -= loaded->bias;

    bool added;
    location *at = intern(&(*file)->locations, &(location){.address = call}, sizeof *at,
                          location_order, &added);
    if (!added) return at;
    source_position positions[MAX_INLINED];
    positions[0] = (source_position){0};
    at->count = (*file)->info ? debuginfo_find((*file)->info, call, positions) : 1;
    at->frames = allocate_zeroed(at->count, sizeof *at->frames);
    for (size_t i = 0; i < at->count; i++)
        at->frames[i] = frame_at(&positions[i], text_base_name((*file)->path), call);
    return at;
}

static void trace_add(trace *stack, const frame *added) {
    stack->frames = make_room(stack->frames, stack->depth, sizeof *stack->frames);
    stack->frames[stack->depth++] = added;
}

/* Where Tarn was linked statically, its functions have names like any other, and the allocation
 * function may have left by a tail call. But the stack then starts in the sampler, whose file shows
 * where Tarn's sources are. Returns how many frames at the start are from there. */
static size_t count_static_frames(const trace *stack) {
    const char *file = stack->frames[0]->file;
    const char *sampler = file ? strstr(file, "src/profile/sampler.c") : NULL;
    size_t count = 0;
    while (sampler && count < stack->depth && stack->frames[count]->file &&
           !strncmp(stack->frames[count]->file, file, (size_t)(sampler - file) + strlen("src/")))
        count++;
    return count;
}

static void trace_drop_allocator(trace *stack) {
    size_t first = 0;
    while (first < stack->depth && !stack->frames[first]->allocator) first++;
    if (first == stack->depth) first = count_static_frames(stack);
    while (first < stack->depth && stack->frames[first]->allocator) first++;
    if (first == stack->depth) return;
    stack->depth -= first;
    memmove(stack->frames, stack->frames + first, stack->depth * sizeof *stack->frames);
}

static size_t trace_find_own(const trace *stack) {
    for (size_t i = 0; i < stack->depth; i++)
        if (!stack->frames[i]->system) return i;
    return 0;
}

trace *symbols_trace(const snapshot *shot) {
    trace *traces = allocate_zeroed(shot->site_count, sizeof *traces);
    known_file **files = allocate_zeroed(shot->module_count + 1, sizeof *files);
    for (size_t i = 0; i < shot->site_count; i++) {
        const site *call = &shot->sites[i];
        trace *stack = &traces[i];
        for (size_t level = 0; level < call->depth; level++) {
            const location *at = location_of(shot, files, call->stack[level]);
            for (size_t j = 0; j < at->count; j++) trace_add(stack, at->frames[j]);
        }
        if (!stack->depth) trace_add(stack, &frame_unknown);
        trace_drop_allocator(stack);
        stack->own = trace_find_own(stack);
        if (call->truncated) trace_add(stack, &frame_truncated);
    }
    free(files);
    return traces;
}

void symbols_free(trace *traces, size_t count) {
    for (size_t i = 0; i < count; i++) free(traces[i].frames);
    free(traces);
}
