/* A hash table that loses nine entries in ten, and then moves the rest together. */
#include <tarn/malloc.h>
#include <tarn/stats.h>

#include <stdlib.h>

enum { BUCKETS = 1 << 15, ENTRIES = 200000 };

typedef struct entry {
    struct entry *next;
    unsigned key;
    char value[188];
} entry;

static entry *buckets[BUCKETS];

/* The pointer that leads to the key's entry, or the null one at the end of its chain. */
static entry **find(unsigned key) {
    entry **link = &buckets[key * 2654435761U >> 17];
    while (*link && (*link)->key != key) link = &(*link)->next;
    return link;
}

static void insert(unsigned key) {
    entry *added = tarn_malloc(sizeof *added);
    if (!added) exit(EXIT_FAILURE);
    *added = (entry){.key = key};
    *find(key) = added;
}

static void erase(unsigned key) {
    entry **link = find(key), *erased = *link;
    *link = erased->next;
    tarn_free(erased);
}

/* One pointer leads to each entry, so that is the only one to mend. */
static void defragment_bucket(entry **link) {
    for (; *link; link = &(*link)->next) *link = tarn_defragment(*link);
}

static double mib_after_trim(void) {
    tarn_trim();
    return (double)tarn_stats_read().resident / (1 << 20);
}

int main(void) {
    for (unsigned key = 0; key < ENTRIES; key++) insert(key);
    for (unsigned key = 0; key < ENTRIES; key++)
        if (key % 10) erase(key);
    double before = mib_after_trim();

    /* A server would do a few buckets at a time, between requests. */
    for (size_t i = 0; i < BUCKETS; i++) defragment_bucket(&buckets[i]);
    double after = mib_after_trim();

    printf("%.1f MiB before, and %.1f after\n", before, after);
    for (unsigned key = 0; key < ENTRIES; key += 10)
        if (!*find(key)) return EXIT_FAILURE;
    return after < before / 4 ? EXIT_SUCCESS : EXIT_FAILURE;
}
