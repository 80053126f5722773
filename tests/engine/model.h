/* A model of a program: the blocks that it holds, and what each must contain. */
#ifndef TARN_TESTS_ENGINE_MODEL_H
#define TARN_TESTS_ENGINE_MODEL_H

#include "engine.h"

enum { MODEL_SLOTS = 2048 };

struct held {
    unsigned char *start; /* NULL for none */
    size_t size;          /* the usable size */
    unsigned char mark;
};

struct model {
    uint64_t seed;
    size_t largest;  /* of the sizes that are drawn */
    bool may_refuse; /* otherwise NULL fails the test */
    size_t refusals;
    struct held slots[MODEL_SLOTS];
};

/* One call on one slot, with its result and the block's contents checked. model_allocate picks
 * among malloc, calloc and aligned_alloc. */
void model_allocate(struct model *model, struct held *slot, size_t size);
void model_resize(struct model *model, struct held *slot, size_t size);
void model_free(struct held *slot);

/* Random calls: single ones, bursts of one size, and now and then the heap's maintenance. */
void model_run(struct model *model, size_t steps);

void model_clear(struct model *model);

/* Checks all contents, that no blocks overlap, and that the heap holds these and no others. */
void model_check(struct model *models, size_t count);

#endif
