/* Workloads in which the lifetimes, the number or the sizes of the live blocks keep changing. */
#include "workloads.h"

/* Requests that use scratch blocks and leave an entry, a key and a value, in a cache. Lifetimes
 * range from one tick to the whole run, so old entries lie among young ones. */
uint64_t cache(void) {
    enum { LIFETIME_DOUBLINGS = 16, TICKS = 1 << LIFETIME_DOUBLINGS, REQUESTS = 9, SCRATCH = 4 };
    static chain *expiring[TICKS];
    uint64_t state = 1, sum = 0;
    for (size_t tick = 0; tick < TICKS; tick++) {
        sum += chain_free(&expiring[tick]);
        for (int request = 0; request < REQUESTS; request++) {
            chain *scratch = NULL;
            for (int i = 0; i < SCRATCH; i++) chain_add(&scratch, spread_size(&state, 16, 6));
            chain **entry = &expiring[(tick + spread_size(&state, 1, LIFETIME_DOUBLINGS)) % TICKS];
            chain_add(entry, 24 + below(&state, 40));
            chain_add(entry, spread_size(&state, 32, 7));
            sum += chain_free(&scratch);
        }
    }
    return sum;
}

/* Bursts of 16 to 4,096 equal blocks come and go, so that a thread cache of any capacity keeps
 * running empty and overflowing. */
uint64_t swing(void) {
    enum { BURSTS = 9000, LEAST = 16, DOUBLINGS = 8 };
    static const size_t sizes[] = {16, 48, 64, 112, 200, 400, 1000, 2500};
    static uint64_t *held[LEAST << DOUBLINGS];
    uint64_t state = 1, sum = 0;
    for (int burst = 0; burst < BURSTS; burst++) {
        size_t size = sizes[below(&state, COUNT_OF(sizes))];
        size_t count = spread_size(&state, LEAST, DOUBLINGS);
        for (size_t i = 0; i < count; i++) *(held[i] = must(malloc(size))) = i;
        for (size_t i = 0; i < count; i++) {
            uint64_t *block = held[burst % 2 ? i : count - 1 - i];
            sum += *block;
            free(block);
        }
    }
    return sum;
}

/* Phases that each fill 48 MiB with blocks of another size. One block in 128 outlives its phase by
 * six more, and pins the memory around it. */
uint64_t shift(void) {
    enum { PHASES = 18, PHASE_BYTES = 48 * MIB, SURVIVAL = 128, GENERATIONS = 7, SIZES = 9 };
    chain *survivors[GENERATIONS] = {0};
    uint64_t state = 1, sum = 0;
    for (int phase = 0; phase < PHASES; phase++) {
        chain *brief_blocks = NULL, **lasting = &survivors[phase % GENERATIONS];
        size_t least = (size_t)32 << (phase * 4 % SIZES);
        sum += chain_free(lasting);
        for (size_t bytes = 0, size; bytes < PHASE_BYTES; bytes += size) {
            size = least + below(&state, least / 2);
            chain_add(below(&state, SURVIVAL) ? &brief_blocks : lasting, size);
        }
        sum += chain_free(&brief_blocks);
    }
    return sum;
}

/* Twenty phases of 40 MiB, each of a larger size. One block in fifty survives, by chance. */
uint64_t thinning(void) {
    static void *held[40 * MIB / 32];
    uint64_t state = 1, kept = 0;
    for (size_t size = 32; size <= 2 * KIB; size += size / 4) {
        size_t count = 40 * MIB / size;
        for (size_t i = 0; i < count; i++) held[i] = filled(size);
        for (size_t i = 0; i < count; i++)
            if (below(&state, 50))
                free(held[i]);
            else
                kept += size;
    }
    return kept;
}
