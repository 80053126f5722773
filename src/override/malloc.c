/* The C library's allocator, all in one object: in a static link, one missing name would pull in
 * the original beside it. Corners behave as in glibc. */
#include "override/malloc.h"

#include "base/failure.h"
#include "central/class.h"
#include "malloc/entry.h"
#include "os/memory.h"
#include "runtime/options.h"

#include <tarn/malloc.h>
#include <tarn/stats.h>

#include <errno.h>
#include <stdlib.h>

#if __has_attribute(copy)
#define SAME_AS(target) __attribute__((alias(#target), copy(target))) __typeof__(target)
#else
#define SAME_AS(target) __attribute__((alias(#target))) __typeof__(target)
#endif
#define ALIAS(name, target) EXPORT SAME_AS(target)(name)
#define LOCAL_ALIAS(name, target) static SAME_AS(target)(name)

EXPORT void *malloc(size_t size) { return entry_allocate(size); }
EXPORT void free(void *block) { entry_free(block, SIZE_UNKNOWN, BY_MALLOC); }
EXPORT void *calloc(size_t count, size_t size) { return entry_allocate_zeroed(count, size); }
EXPORT void *realloc(void *block, size_t size) { return entry_resize(block, size); }
EXPORT size_t malloc_usable_size(void *block) { return entry_usable_size(block); }

/* A program may define the four basic functions itself, and glibc builds the next three on whatever
 * those names are bound to. A direct call could be bound to ours by the compiler. */
static void *(*const volatile bound_realloc)(void *, size_t) = realloc;
static void (*const volatile bound_free)(void *) = free;
static void *(*const volatile bound_malloc)(size_t) = malloc;
LOCAL_ALIAS(own_free, free);
LOCAL_ALIAS(own_malloc, malloc);

bool malloc_is_ours(void) { return bound_malloc == own_malloc; }

EXPORT void *reallocarray(void *block, size_t count, size_t size) {
    return __builtin_mul_overflow(count, size, &size) ? out_of_memory()
                                                      : bound_realloc(block, size);
}

EXPORT void free_sized(void *block, size_t size) {
    if (likely(bound_free == own_free))
        entry_free(block, size, BY_MALLOC);
    else
        bound_free(block);
}

EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size) {
    (void)alignment;
    free_sized(block, size);
}

/* Any alignment is rounded up to a power of two. */
EXPORT void *memalign(size_t alignment, size_t size) {
    if (unlikely(!is_power_of_two(alignment))) {
        if (alignment > SIZE_MAX / 2) {
            errno = EINVAL;
            return NULL;
        }
        alignment = (size_t)2 << highest_bit(alignment | 1);
    }
    return entry_allocate_aligned(size, alignment, BY_MALLOC);
}

EXPORT int posix_memalign(void **result, size_t alignment, size_t size) {
    if (!is_power_of_two(alignment) || alignment < sizeof(void *)) return EINVAL;
    void *block = entry_allocate_aligned(size, alignment, BY_MALLOC);
    if (!block) return ENOMEM;
    *result = block;
    return 0;
}

EXPORT void *valloc(size_t size) {
    engine_ensure_started();
    return entry_allocate_aligned(size, os_page_size, BY_MALLOC);
}

EXPORT void *pvalloc(size_t size) {
    engine_ensure_started();
    if (size <= PTRDIFF_MAX) size = align_up(size, os_page_size);
    return entry_allocate_aligned(size, os_page_size, BY_MALLOC);
}

EXPORT int malloc_trim(size_t pad) {
    (void)pad;
    return tarn_trim() > 0;
}

/* Most parameters describe glibc's heap, and programs that set them expect success. A real-time
 * program turns trimming off, to keep what it has prefaulted. A low threshold asks for no more than
 * Tarn does anyway. */
EXPORT int mallopt(int parameter, int value) {
    enum { TRIM_THRESHOLD = -1, MOST_FAST_BYTES = 1, FAST_BYTES_LIMIT = 20 * sizeof(size_t) };
    engine_ensure_started();
    if (parameter == TRIM_THRESHOLD) {
        size_t bytes = value < 0 ? SIZE_MAX / 2 : (size_t)value;
        store_relaxed(&page_settings.retain, bytes > DIRTY_FLOOR ? bytes : options.retain);
    }
    return parameter != MOST_FAST_BYTES || (value >= 0 && value <= FAST_BYTES_LIMIT);
}

/* glibc's two structures, which <malloc.h> lacks in musl and in older glibc. Tarn has one arena, no
 * fast bins, and no blocks with a mapping of their own, so the fields for those are zero. */
#define MALLINFO(name, type)                                                                       \
    struct name {                                                                                  \
        type arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks,          \
            keepcost;                                                                              \
    };                                                                                             \
    EXPORT struct name name(void) {                                                                \
        tarn_usage usage = tarn_stats_usage();                                                     \
        return (struct name){.arena = (type)(usage.allocated + usage.available),                   \
                             .uordblks = (type)usage.allocated,                                    \
                             .fordblks = (type)usage.available,                                    \
                             .keepcost = (type)usage.returnable};                                  \
    }

MALLINFO(mallinfo, int)
MALLINFO(mallinfo2, size_t)

/* Starts with the lines that scripts look for in glibc's. */
EXPORT void malloc_stats(void) {
    tarn_usage usage = tarn_stats_usage();
    fprintf(stderr, "Total (incl. mmap):\nsystem bytes     = %10zu\nin use bytes     = %10zu\n",
            usage.allocated + usage.available, usage.allocated);
    tarn_stats_print(stderr, TARN_STATS_TEXT);
}

static void print_xml_totals(FILE *stream, size_t free_blocks, tarn_usage usage, size_t mapped) {
    fprintf(stream,
            "<total type=\"fast\" count=\"0\" size=\"0\"/>\n"
            "<total type=\"rest\" count=\"%zu\" size=\"%zu\"/>\n"
            "<total type=\"mmap\" count=\"0\" size=\"0\"/>\n"
            "<system type=\"current\" size=\"%zu\"/>\n<aspace type=\"total\" size=\"%zu\"/>\n",
            free_blocks, usage.available, usage.allocated + usage.available, mapped);
}

/* In glibc's XML, where sizes are those of free blocks. It too returns the error itself. */
EXPORT int malloc_info(int options, FILE *stream) {
    if (options) return errno = EINVAL;
    tarn_class_stats rows[CLASS_COUNT];
    size_t count = min_size(tarn_stats_classes(rows, CLASS_COUNT), CLASS_COUNT), free_blocks = 0;
    size_t mapped = tarn_stats_read().mapped;
    tarn_usage usage = tarn_stats_usage();

    fputs("<malloc version=\"1\">\n<heap nr=\"0\">\n<sizes>\n", stream);
    for (const tarn_class_stats *row = rows; row < rows + count; row++) {
        free_blocks += row->free_blocks;
        if (row->free_blocks)
            fprintf(stream, "  <size from=\"%zu\" to=\"%zu\" total=\"%zu\" count=\"%zu\"/>\n",
                    row->size, row->size, row->size * row->free_blocks, row->free_blocks);
    }
    fputs("</sizes>\n", stream);
    print_xml_totals(stream, free_blocks, usage, mapped);
    fputs("</heap>\n", stream);
    print_xml_totals(stream, free_blocks, usage, mapped);
    return fputs("</malloc>\n", stream) < 0 ? -1 : 0;
}

ALIAS(aligned_alloc, memalign);
ALIAS(cfree, free);
ALIAS(__libc_malloc, malloc);
ALIAS(__libc_free, free);
ALIAS(__libc_cfree, free);
ALIAS(__libc_calloc, calloc);
ALIAS(__libc_realloc, realloc);
ALIAS(__libc_memalign, memalign);
ALIAS(__libc_valloc, valloc);
ALIAS(__libc_pvalloc, pvalloc);
ALIAS(__libc_mallinfo, mallinfo);
ALIAS(__libc_mallopt, mallopt);
ALIAS(__posix_memalign, posix_memalign);
