/* The functions of <tarn/malloc.h>. */
#include <tarn/malloc.h>

#include "base/failure.h"
#include "malloc/extended.h"
#include "runtime/maintenance.h"
#include "runtime/options.h"

#include <errno.h>

void *tarn_malloc(size_t size) { return entry_allocate(size); }
void *tarn_calloc(size_t count, size_t size) { return entry_allocate_zeroed(count, size); }
void *tarn_realloc(void *block, size_t size) { return entry_resize(block, size); }
void tarn_free(void *block) { entry_free(block, SIZE_UNKNOWN, BY_MALLOC); }
void tarn_free_sized(void *block, size_t size) { entry_free(block, size, BY_MALLOC); }
size_t tarn_usable_size(const void *block) { return entry_usable_size_quickly(block); }

void *tarn_aligned_alloc(size_t alignment, size_t size) {
    if (unlikely(!is_power_of_two(alignment))) return fail_with(EINVAL);
    return entry_allocate_aligned(size, alignment, BY_MALLOC);
}

void *tarn_aligned_calloc(size_t alignment, size_t count, size_t size) {
    if (unlikely(!is_power_of_two(alignment))) return fail_with(EINVAL);
    if (__builtin_mul_overflow(count, size, &size)) size = SIZE_MAX;
    void *block = entry_try_class(size, alignment);
    return likely(block) ? block_clear(block, size)
                         : entry_allocate_slow(size, alignment, CALL_ZEROED, site_here());
}

void *tarn_aligned_realloc(void *block, size_t alignment, size_t size) {
    if (unlikely(!is_power_of_two(alignment))) return fail_with(EINVAL);
    if (!block) return entry_allocate_aligned(size, alignment, BY_MALLOC);
    return entry_resize_aligned(block, size ? alignment : 1, size, site_here());
}

/* Under guard_sample any block may be one that has no byte to spare. */
ALWAYS_INLINE size_t good_size(size_t size, size_t alignment) {
    engine_ensure_started();
    return unlikely(options.guard_sample) ? size : entry_good_size(size, alignment);
}

size_t tarn_good_size(size_t size) { return good_size(size, 1); }

size_t tarn_aligned_good_size(size_t alignment, size_t size) {
    return likely(is_power_of_two(alignment)) ? good_size(size, alignment) : size;
}

bool tarn_resize(void *block, size_t size) { return block && entry_resize_in_place(block, size); }
bool tarn_owns(const void *pointer) { return entry_owns(pointer); }
void *tarn_defragment(void *block) { return block ? entry_defragment(block) : NULL; }

size_t tarn_trim(void) {
    engine_ensure_started();
    return maintenance_trim();
}

size_t tarn_set_limit(size_t bytes) {
    engine_ensure_started();
    return page_set_limit(bytes);
}

void tarn_on_limit(tarn_limit_callback *callback, void *context) {
    maintenance_set_callback(callback, context);
}

bool tarn_process_refused(void) {
    bool refused = self.refused;
    self.refused = false;
    return refused;
}
