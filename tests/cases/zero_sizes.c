/* As with glibc, zero-size requests give distinct non-null blocks, and realloc(p, 0)
   frees p and returns NULL, so callers that use it as free do not leak. */
#include "case.h"

int main(void) {
    void *p[] = {malloc(0),    malloc(0),        calloc(0, 8),
                 calloc(8, 0), realloc(NULL, 0), aligned_alloc(64, 0)};
    for (int i = 0; i < 6; i++) {
        CHECK(p[i] != NULL);
        for (int j = 0; j < i; j++) CHECK(p[i] != p[j]);
    }
    for (int i = 0; i < 6; i++) free(p[i]);
    CHECK(malloc_usable_size(NULL) == 0);
    double base = rss_mib();
    int non_null = 0;
    for (int i = 0; i < 1000000; i++) non_null += realloc(filled(64), 0) != NULL;
    double grown = rss_mib() - base;
    CHECK(non_null == 0);
    CHECK(grown < 4);
    return verdict();
}
