/* Strings of any length in a multipool. */
#include <tarn/multipool.h>

#include <stdio.h>
#include <string.h>

static char *copy_text(tarn_multipool *pool, const char *text) {
    size_t size = strlen(text) + 1;
    char *copy = tarn_multipool_alloc(pool, size);
    return copy ? memcpy(copy, text, size) : NULL;
}

int main(void) {
    tarn_multipool *pool = tarn_multipool_create(NULL);
    if (!pool) return 1;

    char *first = copy_text(pool, "tarn"), *second = copy_text(pool, "a small mountain lake");
    if (!first || !second) return 1;
    printf("%s: %s\n", first, second);

    tarn_multipool_free(pool, first, strlen(first) + 1);
    tarn_multipool_destroy(pool); /* frees the second too */
    return 0;
}
