/* The functions of <tarn/malloc.h>. */
#include <tarn/malloc.h>

#include "malloc/entry.h"
#include "runtime/maintenance.h"

#include <errno.h>

void *tarn_malloc(size_t size) { return entry_allocate(size); }
void *tarn_calloc(size_t count, size_t size) { return entry_allocate_zeroed(count, size); }
void *tarn_realloc(void *block, size_t size) { return entry_resize(block, size); }
void tarn_free(void *block) { entry_free(block, SIZE_UNKNOWN, BY_MALLOC); }
void tarn_free_sized(void *block, size_t size) { entry_free(block, size, BY_MALLOC); }
size_t tarn_usable_size(const void *block) { return entry_usable_size(block); }

void *tarn_aligned_alloc(size_t alignment, size_t size) {
    if (likely(is_power_of_two(alignment)))
        return entry_allocate_aligned(size, alignment, BY_MALLOC);
    errno = EINVAL;
    return NULL;
}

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
