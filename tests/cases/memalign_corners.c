/* As with glibc, memalign accepts 0, rounds other alignments up to a power of two, and refuses one
   that cannot be rounded. aligned_alloc may round or refuse. valloc and pvalloc give OS pages. */
#include "case.h"

static bool aligned(void *block, size_t alignment, size_t size) {
    bool right = block && (uintptr_t)block % alignment == 0 && malloc_usable_size(block) >= size;
    free(block);
    return right;
}

#define REFUSED(call, error) (errno = 0, CHECK((call) == NULL && errno == (error)))

int main(void) {
    static volatile size_t asked[] = {0, 1, 3, 24, 48, 100, 5000, 3 * MIB};
    static const size_t given[] = {16, 16, 16, 32, 64, 128, 8192, 4 * MIB};
    volatile size_t most = SIZE_MAX, top_bit = SIZE_MAX / 2 + 1;
    size_t page = os_page();
    for (size_t i = 0; i < COUNT_OF(given); i++) {
        for (size_t size = 0; size < 200; size += 40) {
            void *held = memalign(asked[i], size);
            CHECK(aligned(memalign(asked[i], size), given[i], size));
            CHECK(aligned(held, given[i], size));
        }
        errno = 0;
        void *block = aligned_alloc(asked[i], 100);
        CHECK(block ? aligned(block, given[i], 100) : errno == EINVAL && asked[i] != 1);
    }
    for (size_t size = 0; size < 4 * MIB; size = size * 5 + 1) {
        CHECK(aligned(valloc(size), page, size));
        CHECK(aligned(pvalloc(size), page, (size + page - 1) / page * page));
    }
    REFUSED(memalign(most, 8), EINVAL);
    REFUSED(memalign(top_bit + 1, 8), EINVAL);
    REFUSED(memalign(top_bit, 8), ENOMEM);
    REFUSED(memalign(top_bit, top_bit), ENOMEM);
    REFUSED(memalign(64, most - 32), ENOMEM);
    REFUSED(valloc(most - 1), ENOMEM);
    REFUSED(pvalloc(most - 1), ENOMEM);
    void *out = NULL;
    CHECK(posix_memalign(&out, top_bit, 8) == ENOMEM && out == NULL);
    errno = 0;
    CHECK(posix_memalign(&out, 64, most) == ENOMEM && errno == ENOMEM);
    CHECK(posix_memalign(&out, 4 * MIB, 0) == 0 && aligned(out, 4 * MIB, 0));
    return verdict();
}
