/* Survivors from a `new` of their own hold little once the rest is deleted, in each form. */
#include "sites.h"

#include <new>

constexpr std::align_val_t LINE{64};

static void delete_aligned(void *block) { operator delete(block, LINE); }

DEFINE_CHECK(plain, operator new(size), operator delete)
DEFINE_CHECK(array, operator new[](size), operator delete[])
DEFINE_CHECK(nothrow, operator new(size, std::nothrow), operator delete)
DEFINE_CHECK(aligned, operator new(size, LINE), delete_aligned)

int main() {
    const size_t sizes[] = {64, 640};
    CHECK_EACH(plain, sizes);
    CHECK_EACH(array, sizes);
    CHECK_EACH(nothrow, sizes);
    CHECK_EACH(aligned, sizes);
    return verdict();
}
