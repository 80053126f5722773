/* Every power-of-two alignment up to 64 MiB works with sizes below, at and above it, and
   the block can be measured and resized. A refused posix_memalign leaves its output alone. */
#include "case.h"

static void examine(char *p, size_t alignment, size_t size) {
    CHECK(p != NULL);
    if (!p) return;
    CHECK((uintptr_t)p % alignment == 0);
    size_t usable = malloc_usable_size(p);
    CHECK(usable >= size);
    p[usable - 1] = 1;
    p[0] = p[size - 1] = 7;
    if (size > (1u << 20)) {
        free(p);
        return;
    }
    p = resized(p, 2 * size + 100);
    CHECK(p[0] == 7 && p[size - 1] == 7);
    free(p);
}

int main(void) {
    for (size_t alignment = 1; alignment <= (64u << 20); alignment *= 2) {
        size_t sizes[] = {1, 8, alignment, alignment + 1, 3 * alignment};
        for (int s = 0; s < 5; s++) {
            void *batch[6] = {0};
            int count = alignment <= (1u << 20) ? 6 : 2;
            for (int i = 0; i < count; i++) {
                if (i % 2 || alignment < sizeof(void *))
                    batch[i] = aligned_alloc(alignment, sizes[s]);
                else
                    CHECK(posix_memalign(&batch[i], alignment, sizes[s]) == 0);
            }
            for (int i = 0; i < count; i++) examine(batch[i], alignment, sizes[s]);
        }
    }
    volatile size_t too_big = SIZE_MAX - 4096;
    void *out = &out;
    CHECK(posix_memalign(&out, 0, 8) == EINVAL);
    CHECK(posix_memalign(&out, sizeof(void *) / 2, 8) == EINVAL);
    CHECK(posix_memalign(&out, 24, 8) == EINVAL);
    CHECK(posix_memalign(&out, 8192, too_big) == ENOMEM);
    CHECK(out == &out);
    return verdict();
}
