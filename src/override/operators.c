/* C++'s new and delete, written in C under their mangled names, so that no program gains a C++
 * runtime by loading Tarn. These are the shared library's; the archive has archive_new.c.
 *
 * The nothrow forms are here only so that their callers count as call sites. When memory runs out
 * they leave the rest to the runtime's, since C cannot catch what a new-handler throws. */
#include "malloc/entry.h"
#include "override/cxx_runtime.h"
#include "override/malloc.h"
#include "override/new.h"

#include <stdlib.h>

/* Declares own_NAME, which is defined here and exported; and bound_NAME, which is whatever the
 * dynamic linker gave that symbol: ours, or the program's replacement. */
#define OPERATOR(result, name, symbol, ...)                                                        \
    static result own_##name(__VA_ARGS__);                                                         \
    EXPORT result exported_##name(__VA_ARGS__) __asm__(symbol)                                     \
        __attribute__((alias("own_" #name)));                                                      \
    static result (*const volatile bound_##name)(__VA_ARGS__) __attribute__((unused)) =            \
        exported_##name

OPERATOR(void *, new, "_Znw" SIZE, size_t);
OPERATOR(void *, new_array, "_Zna" SIZE, size_t);
OPERATOR(void *, new_aligned, "_Znw" SIZE ALIGNMENT, size_t, size_t);
OPERATOR(void *, new_array_aligned, "_Zna" SIZE ALIGNMENT, size_t, size_t);
OPERATOR(void *, new_nothrow, "_Znw" SIZE NOTHROW, size_t, const void *);
OPERATOR(void *, new_array_nothrow, "_Zna" SIZE NOTHROW, size_t, const void *);
OPERATOR(void, delete, "_ZdlPv", void *);
OPERATOR(void, delete_array, "_ZdaPv", void *);
OPERATOR(void, delete_aligned, "_ZdlPv" ALIGNMENT, void *, size_t);
OPERATOR(void, delete_array_aligned, "_ZdaPv" ALIGNMENT, void *, size_t);
OPERATOR(void, delete_sized, "_ZdlPv" SIZE, void *, size_t);
OPERATOR(void, delete_array_sized, "_ZdaPv" SIZE, void *, size_t);
OPERATOR(void, delete_sized_aligned, "_ZdlPv" SIZE ALIGNMENT, void *, size_t, size_t);
OPERATOR(void, delete_array_sized_aligned, "_ZdaPv" SIZE ALIGNMENT, void *, size_t, size_t);

/* Unless it is known that the program has replaced none, nor malloc, the array and sized forms must
 * forward to the basic ones, and a block may pass between new and malloc. */
static bool all_are_ours;

__attribute__((constructor(101))) static void look_for_replacements(void) {
#define OURS(name) (bound_##name == own_##name)
    all_are_ours = malloc_is_ours() && OURS(new) && OURS(new_array) && OURS(new_aligned) &&
                   OURS(new_array_aligned) && OURS(delete) && OURS(delete_array) &&
                   OURS(delete_aligned) && OURS(delete_array_aligned) && OURS(delete_sized) &&
                   OURS(delete_array_sized);
}

static NOINLINE void *new_slow(size_t size, size_t alignment, unsigned kind, uintptr_t site) {
    void *block;
    if (!is_power_of_two(alignment)) size = SIZE_MAX, alignment = 1;
    for (unsigned failures = 0; !(block = entry_allocate_slow(size, alignment, kind, site));)
        cxx_new_failed(size, failures++);
    return block;
}

ALWAYS_INLINE void *new_directly(size_t size, size_t alignment, unsigned kind) {
    void *block = is_power_of_two(alignment) ? entry_try_class(size, alignment) : NULL;
    return likely(block) ? block : new_slow(size, alignment, kind, site_here());
}

/* If the program has its own malloc, new is built on that, as the runtime's is. */
static NOINLINE void *new_among_others(size_t size, size_t alignment) {
    if (malloc_is_ours() || !is_power_of_two(alignment))
        return new_directly(size, alignment, BY_UNKNOWN);
    size_t whole = size > PTRDIFF_MAX ? size : align_up(max_size(size, 1), alignment);
    void *block;
    for (unsigned failures = 0;
         !(block = alignment > 1 ? aligned_alloc(alignment, whole) : malloc(whole));)
        cxx_new_failed(size, failures++);
    return block;
}

static void *own_new(size_t size) {
    if (unlikely(!all_are_ours)) return new_among_others(size, 1);
    return new_directly(size, 1, BY_NEW);
}

static void *own_new_array(size_t size) {
    if (unlikely(!all_are_ours)) return bound_new(size);
    return new_directly(size, 1, BY_NEW_ARRAY);
}

static void *own_new_aligned(size_t size, size_t alignment) {
    if (unlikely(!all_are_ours)) return new_among_others(size, alignment);
    return new_directly(size, alignment, BY_NEW);
}

static void *own_new_array_aligned(size_t size, size_t alignment) {
    if (unlikely(!all_are_ours)) return bound_new_aligned(size, alignment);
    return new_directly(size, alignment, BY_NEW_ARRAY);
}

typedef void *nothrow_form(size_t size, const void *tag);

/* A mode must see each request once, so it gets it through the runtime. */
static NOINLINE void *new_nothrow_slow(size_t size, const void *tag, unsigned kind,
                                       uintptr_t site) {
    static void *_Atomic originals[2];
    void *block = all_are_ours && !malloc_mode ? entry_allocate_slow(size, 1, kind, site) : NULL;
    if (block) return block;
    bool array = kind == BY_NEW_ARRAY;
    nothrow_form *original = (nothrow_form *)cxx_original(
        array ? "_Zna" SIZE NOTHROW : "_Znw" SIZE NOTHROW,
        (void *)(array ? own_new_array_nothrow : own_new_nothrow), &originals[array]);
    return original ? original(size, tag) : entry_allocate_slow(size, 1, kind, site);
}

ALWAYS_INLINE void *new_nothrow(size_t size, const void *tag, unsigned kind) {
    void *block = likely(all_are_ours) ? entry_try_class(size, 1) : NULL;
    return likely(block) ? block : new_nothrow_slow(size, tag, kind, site_here());
}

static void *own_new_nothrow(size_t size, const void *tag) {
    return new_nothrow(size, tag, BY_NEW);
}

static void *own_new_array_nothrow(size_t size, const void *tag) {
    return new_nothrow(size, tag, BY_NEW_ARRAY);
}

static NOINLINE void delete_among_others(void *block) {
    if (malloc_is_ours())
        entry_free(block, SIZE_UNKNOWN, BY_UNKNOWN);
    else
        free(block);
}

#define DELETE_OR_FORWARD(size, kind, forwarded)                                                   \
    (likely(all_are_ours) ? entry_free(block, size, kind) : (forwarded))

static void own_delete(void *block) {
    DELETE_OR_FORWARD(SIZE_UNKNOWN, BY_NEW, delete_among_others(block));
}

static void own_delete_aligned(void *block, size_t alignment) {
    (void)alignment;
    own_delete(block);
}

static void own_delete_array(void *block) {
    DELETE_OR_FORWARD(SIZE_UNKNOWN, BY_NEW_ARRAY, bound_delete(block));
}

static void own_delete_array_aligned(void *block, size_t alignment) {
    DELETE_OR_FORWARD(SIZE_UNKNOWN, BY_NEW_ARRAY, bound_delete_aligned(block, alignment));
}

static void own_delete_sized(void *block, size_t size) {
    DELETE_OR_FORWARD(size, BY_NEW, bound_delete(block));
}

static void own_delete_array_sized(void *block, size_t size) {
    DELETE_OR_FORWARD(size, BY_NEW_ARRAY, bound_delete_array(block));
}

static void own_delete_sized_aligned(void *block, size_t size, size_t alignment) {
    DELETE_OR_FORWARD(size, BY_NEW, bound_delete_aligned(block, alignment));
}

static void own_delete_array_sized_aligned(void *block, size_t size, size_t alignment) {
    DELETE_OR_FORWARD(size, BY_NEW_ARRAY, bound_delete_array_aligned(block, alignment));
}
