/* new and delete for libtarn-malloc.a. The runtime's own would do, except that they call the
 * new-handler at the limit of a private heap. The other forms are the runtime's, and call these.
 *
 * This is a member of its own, which only a C++ program pulls in. So it can name the runtime's
 * functions, but none of Tarn's internal ones. */
#include "base/compiler.h"
#include "override/new.h"

#include <stdlib.h>

#define REPLACEABLE(symbol) __asm__(symbol) EXPORT __attribute__((weak))

void *new_object(size_t size) REPLACEABLE("_Znw" SIZE);
void *new_array(size_t size) REPLACEABLE("_Zna" SIZE);
void *new_aligned(size_t size, size_t alignment) REPLACEABLE("_Znw" SIZE ALIGNMENT);
void *new_array_aligned(size_t size, size_t alignment) REPLACEABLE("_Zna" SIZE ALIGNMENT);
void delete_object(void *block) REPLACEABLE("_ZdlPv");
void delete_aligned(void *block, size_t alignment) REPLACEABLE("_ZdlPv" ALIGNMENT);

typedef void procedure(void);
procedure *get_new_handler(void) __asm__("_ZSt15get_new_handlerv");
_Noreturn void throw_bad_alloc(void) __asm__("_ZSt17__throw_bad_allocv");

static COLD void *retry(size_t size, size_t alignment) {
    for (unsigned failures = 0;; failures++) {
        procedure *handler = get_new_handler();
        enum new_step step = new_step_after(failures, handler);
        if (step == NEW_THROW) throw_bad_alloc();
        if (step == NEW_CALL_HANDLER) handler();
        void *block = tarn_aligned_alloc(alignment, size);
        if (block) return block;
    }
}

void *new_object(size_t size) {
    void *block = malloc(size);
    return likely(block) ? block : retry(size, 1);
}

void *new_aligned(size_t size, size_t alignment) {
    void *block = tarn_aligned_alloc(alignment, size);
    return likely(block) ? block : retry(size, alignment);
}

void *new_array(size_t size) { return new_object(size); }
void *new_array_aligned(size_t size, size_t alignment) { return new_aligned(size, alignment); }
void delete_object(void *block) { free(block); }

void delete_aligned(void *block, size_t alignment) {
    (void)alignment;
    free(block);
}
