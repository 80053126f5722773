/* As with glibc, even blocks under 16 bytes are 16-byte aligned, which some compilers
   and programs assume. C23 allows less, so this is a compatibility rule. */
#include "case.h"

int main(void) {
    int total = 0, weak = 0;
    for (size_t size = 1; size <= 128; size++) {
        void *batch[48];
        for (int i = 0; i < 48; i++) {
            batch[i] = i % 3 == 0   ? malloc(size)
                       : i % 3 == 1 ? calloc(1, size)
                                    : realloc(NULL, size);
            weak += !batch[i] || (uintptr_t)batch[i] % 16 != 0;
            total++;
        }
        for (int i = 0; i < 48; i++) free(batch[i]);
    }
    printf("%d of %d under-aligned\n", weak, total);
    return weak != 0;
}
