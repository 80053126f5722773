/* calls ROW tarn|jemalloc REPEATS: repeats one of the extended calls, by Tarn's name or by that of
 * its peer in jemalloc, and prints the nanoseconds of each. With no arguments it lists the rows.
 * Both families are weak, and the exit status is ENOENT if the preloaded library lacks the call. */
#include "support.h"

#include <tarn/malloc.h>

#include <errno.h>
#include <jemalloc/jemalloc.h>

#pragma weak tarn_good_size
#pragma weak tarn_usable_size
#pragma weak tarn_resize
#pragma weak tarn_malloc
#pragma weak tarn_aligned_calloc
#pragma weak tarn_aligned_realloc
#pragma weak tarn_free_sized
#pragma weak tarn_owns
#pragma weak mallocx
#pragma weak rallocx
#pragma weak xallocx
#pragma weak sallocx
#pragma weak sdallocx
#pragma weak nallocx
#pragma weak mallctlnametomib
#pragma weak mallctlbymib

enum { LINE = 64 };

static bool peer;
static void *volatile small, *large, *growing;
static size_t lookup[2];

static size_t size_at(size_t i) { return 40 + i % 8 * 50; }

/* Each does its call once, and returns something that depends on it. */

static size_t good_size(size_t i) {
    return peer ? nallocx(size_at(i), 0) : tarn_good_size(size_at(i));
}

static size_t usable_size(size_t i) {
    return i + (peer ? sallocx(small, 0) : tarn_usable_size(small));
}

static size_t resize(void *block, size_t size) {
    if (!(peer ? xallocx(block, size, 0, 0) >= size : tarn_resize(block, size)))
        fail("a block could not be resized in place");
    return size;
}

static size_t resize_small(size_t i) { return resize(small, 100 + i % 8); }
static size_t resize_large(size_t i) { return resize(large, i % 2 ? MIB : MIB / 2); }

static size_t release(void *block, size_t size, int flags) {
    peer ? sdallocx(must(block), size, flags) : tarn_free_sized(must(block), size);
    return size;
}

static size_t sized_pair(size_t i) {
    return release(peer ? mallocx(size_at(i), 0) : tarn_malloc(size_at(i)), size_at(i), 0);
}

static size_t aligned_calloc(size_t i) {
    size_t size = size_at(i);
    int flags = MALLOCX_ALIGN(LINE) | MALLOCX_ZERO;
    return release(peer ? mallocx(size, flags) : tarn_aligned_calloc(LINE, 1, size), size, flags);
}

/* From 64 bytes to 8 KiB by doubling, and back in one step. */
static size_t aligned_realloc(size_t i) {
    size_t size = (size_t)LINE << i % 8;
    growing = must(peer ? rallocx(growing, size, MALLOCX_ALIGN(LINE))
                        : tarn_aligned_realloc(growing, LINE, size));
    return size;
}

static size_t owns(size_t i) {
    unsigned arena;
    void *block = small;
    if (!peer) return i + tarn_owns(block);
    if (mallctlbymib(lookup, 2, &arena, &(size_t){sizeof arena}, (void *)&block, sizeof block))
        exit(ENOENT);
    return i;
}

static const struct row {
    const char *name;
    size_t (*call)(size_t);
} rows[] = {{"good_size", good_size},
            {"usable_size", usable_size},
            {"resize_small", resize_small},
            {"resize_large", resize_large},
            {"sized_pair", sized_pair},
            {"aligned_calloc", aligned_calloc},
            {"aligned_realloc", aligned_realloc},
            {"owns", owns}};

static volatile size_t sink;

static void repeat(const struct row *row, size_t repeats) {
    for (size_t i = 0; i < repeats; i++) sink = row->call(i);
}

/* callgrind collects only within this. */
__attribute__((noinline)) void counted_calls(const struct row *row, size_t repeats) {
    repeat(row, repeats);
}

int main(int count, char **arguments) {
    const struct row *row = rows;
    for (; count < 4 && row < rows + COUNT_OF(rows); row++) puts(row->name);
    if (count < 4) return 0;
    while (strcmp(row->name, arguments[1]) != 0)
        if (++row == rows + COUNT_OF(rows)) fail("there is no such row");
    peer = strcmp(arguments[2], "jemalloc") == 0;
    if (peer ? !mallocx : !tarn_owns) return ENOENT;
    if (peer) mallctlnametomib("arenas.lookup", lookup, &(size_t){2});

    size_t repeats = strtoul(arguments[3], NULL, 10);
    for (int i = 0; i < 100; i++) free(must(malloc(100))); /* sets the cache up */
    small = must(malloc(110));
    large = must(malloc(MIB));
    growing = must(aligned_alloc(LINE, LINE));
    repeat(row, 10000);
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    counted_calls(row, repeats);
    clock_gettime(CLOCK_MONOTONIC, &end);
    double seconds =
        (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9;
    printf("%f\n", seconds * 1e9 / (double)repeats);
    return 0;
}
