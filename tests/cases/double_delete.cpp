/* Deleting twice stops the program, in the plain, sized, array and aligned forms. */
#include "misuse.h"

#include <new>

template <typename Make, typename Drop>
static void drop_twice(Make make, Drop drop) {
    void *volatile first = make(), *second = make();
    REQUIRE(make());
    drop(first);
    drop(second);
    drop(first);
}

static void plain(size_t size) {
    drop_twice([=] { return operator new(size); }, [](void *block) { operator delete(block); });
}

static void sized(size_t size) {
    warm_up(size);
    drop_twice([=] { return operator new(size); },
               [=](void *block) { operator delete(block, size); });
}

static void array(size_t size) {
    drop_twice([=] { return operator new[](size); }, [](void *block) { operator delete[](block); });
}

static void aligned(size_t size) {
    const std::align_val_t alignment{64};
    drop_twice([=] { return operator new(size, alignment); },
               [=](void *block) { operator delete(block, size, alignment); });
}

int main() {
    CHECK_STOPS(plain, 0, SIZE_MAX);
    CHECK_STOPS(sized, 0, SIZE_MAX);
    CHECK_STOPS(array, 0, SIZE_MAX);
    CHECK_STOPS(aligned, 0, SIZE_MAX);
    return verdict();
}
