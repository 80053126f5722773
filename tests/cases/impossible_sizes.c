/* Sizes that overflow, or wrap when rounded up, give NULL and ENOMEM from every entry
   point, and a failed realloc leaves the old block intact. */
#include "case.h"

#define REFUSED(call) (errno = 0, CHECK((call) == NULL && errno == ENOMEM))

int main(void) {
    static volatile size_t sizes[] = {SIZE_MAX,        SIZE_MAX - 15,
                                      SIZE_MAX - 4095, (size_t)PTRDIFF_MAX + 1,
                                      PTRDIFF_MAX,     PTRDIFF_MAX - MIB};
    char *volatile block = filled(100);
    for (int i = 0; i < 6; i++) {
        REFUSED(malloc(sizes[i]));
        REFUSED(calloc(1, sizes[i]));
        REFUSED(calloc(sizes[i], 16));
        REFUSED(aligned_alloc(4096, sizes[i]));
        REFUSED(realloc(block, sizes[i]));
        REFUSED(reallocarray(block, sizes[i], 16));
    }
    CHECK(block[0] == 0x5a && block[99] == 0x5a);
    free(block);
    return verdict();
}
