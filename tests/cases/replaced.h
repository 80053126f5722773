/* A program's own operators, for the cases that replace only some. Their blocks start inside the
 * allocator's, so one that reaches the wrong delete is an error as well as a miscount. */
#ifndef TARN_TESTS_REPLACED_H
#define TARN_TESTS_REPLACED_H

#include "case.h"

#include <new>

using std::nothrow;

constexpr std::align_val_t wide{64};
static int news, deletes;

static inline void *own_new(size_t size) {
    news++;
    return static_cast<char *>(memalign(64, size + 64)) + 64;
}

static inline void own_delete(void *block) {
    deletes++;
    free(static_cast<char *>(block) - 64);
}

/* Each pairs new and delete three times: plain, sized and nothrow. `alignment` is one or none. */

template <typename... Alignment>
void use_single_forms(Alignment... alignment) {
    operator delete(operator new(40, alignment...), alignment...);
    operator delete (operator new(40, alignment...), size_t{40}, alignment...);
    operator delete(operator new(40, alignment..., nothrow), alignment..., nothrow);
}

template <typename... Alignment>
void use_array_forms(Alignment... alignment) {
    operator delete[](operator new[](40, alignment...), alignment...);
    operator delete[](operator new[](40, alignment...), size_t{40}, alignment...);
    operator delete[](operator new[](40, alignment..., nothrow), alignment..., nothrow);
}

/* Uses all twenty operators. The exit status for: the program's own saw this many calls. */
static inline int expect_calls(int expected_news, int expected_deletes) {
    news = deletes = 0;
    use_single_forms();
    use_array_forms();
    use_single_forms(wide);
    use_array_forms(wide);
    printf("%d of %d new, %d of %d delete seen\n", news, expected_news, deletes, expected_deletes);
    return news != expected_news || deletes != expected_deletes;
}

#endif
