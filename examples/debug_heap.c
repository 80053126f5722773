/* Tests a function's out-of-memory paths and looks for leaks. Run it with TARN_OPTIONS=debug=1;
 * without that it checks only that the function works. */
#include <tarn/tarn.h>

#include <stdlib.h>

struct pair {
    char *key, *value;
};

static void pair_destroy(struct pair *pair) {
    if (!pair) return;
    tarn_free(pair->key);
    tarn_free(pair->value);
    tarn_free(pair);
}

static struct pair *pair_create(void) {
    struct pair *pair = TARN_MALLOC(sizeof *pair);
    if (!pair) return NULL;
    pair->key = TARN_MALLOC(16);
    pair->value = TARN_MALLOC(64);
    if (pair->key && pair->value) return pair;
    pair_destroy(pair);
    return NULL;
}

int main(void) {
    int failures = 0;
    for (bool created = false; !created;) {
        uint64_t start = tarn_checkpoint();
        tarn_fail_at(start + 1 + failures); /* the first allocation, then the second, and so on */
        struct pair *pair = pair_create();
        tarn_fail_at(0);
        created = pair != NULL;
        failures += !created;
        pair_destroy(pair);
        if (tarn_check() || tarn_report_leaks(start)) return EXIT_FAILURE;
    }
    return failures == (tarn_debugging() ? 3 : 0) ? EXIT_SUCCESS : EXIT_FAILURE;
}
