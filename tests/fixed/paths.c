/* The states in which alloc and free have the most to do. Neither has a loop, so their cost depends
 * only on the branches taken: whether the neighbours are free, where they stand in their lists,
 * whether a list or a whole bitmap empties or fills, and how far a search has to look. */
#include "model.h"

enum { SLOTS = 512 };

static void *allocate_fenced(tarn_fixed *heap, size_t size) {
    void *block = tarn_fixed_alloc(heap, size);
    tarn_fixed_alloc(heap, 1);
    return block;
}

/* Frees a block between two free ones, then allocates from the result. The bits of `company` say
 * which of the lists concerned hold another block. */
static bool merge_and_split(unsigned char *memory, size_t size, const size_t sizes[3],
                            unsigned company) {
    tarn_fixed *heap = tarn_fixed_init(memory, size);
    void *before = tarn_fixed_alloc(heap, sizes[0]), *middle = tarn_fixed_alloc(heap, sizes[1]);
    void *after = allocate_fenced(heap, sizes[2]);
    size_t merged = sizes[0] + sizes[1] + sizes[2] + 2 * sizeof(size_t);
    size_t other_sizes[3] = {sizes[0], sizes[2], merged};
    void *others[3] = {0};
    for (unsigned i = 0; i < 3; i++)
        if (company >> i & 1) others[i] = allocate_fenced(heap, other_sizes[i]);
    for (unsigned i = 0; i < 3; i++)
        if (others[i]) tarn_fixed_free(heap, others[i]);
    tarn_fixed_free(heap, before);
    tarn_fixed_free(heap, after);
    tarn_fixed_free(heap, middle);
    /* Just too large for the first block of its class, and then a new high-water mark. */
    return after && tarn_fixed_alloc(heap, sizes[0] + 16) && tarn_fixed_alloc(heap, size / 2) &&
           tarn_fixed_check(heap) == TARN_FIXED_OK;
}

/* The longest search: the request's own class has a block that is too small, its bitmap has nothing
 * higher, the block found is the last of its bitmap, and the rest of it starts a list. */
static bool search_far(unsigned char *memory, size_t size) {
    tarn_fixed *heap = tarn_fixed_init(memory, size);
    size_t decoy = size / 64 + 8;
    tarn_fixed_free(heap, allocate_fenced(heap, decoy));
    return tarn_fixed_alloc(heap, decoy + 16) != NULL;
}

static bool churn(unsigned char *memory, size_t size, unsigned steps) {
    static void *slots[SLOTS];
    tarn_fixed *heap = tarn_fixed_init(memory, size / 2);
    if (tarn_fixed_add(heap, memory + size / 2, size / 2)) return false;
    uint32_t seed = 1;
    for (unsigned i = 0; i < SLOTS; i++) slots[i] = NULL;
    while (steps--) {
        void **slot = &slots[pick_below(&seed, SLOTS)];
        if (*slot) {
            tarn_fixed_free(heap, *slot);
            *slot = NULL;
        } else {
            *slot = tarn_fixed_alloc(heap, pick_size(&seed, size / 32));
        }
    }
    return tarn_fixed_check(heap) == TARN_FIXED_OK;
}

bool paths_run(unsigned char *memory, size_t size, unsigned steps) {
    const size_t choices[3] = {24, size / 256 + 8, size / 32 + 8};
    for (unsigned shape = 0; shape < 27; shape++) {
        size_t sizes[3] = {choices[shape % 3], choices[shape / 3 % 3], choices[shape / 9]};
        for (unsigned company = 0; company < 8; company++)
            if (!merge_and_split(memory, size, sizes, company)) return false;
    }
    return search_far(memory, size) && churn(memory, size, steps);
}
