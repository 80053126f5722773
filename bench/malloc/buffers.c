/* Workloads of blocks that cover many pages, and of blocks that grow. */
#include "workloads.h"

typedef struct {
    size_t slots, least, doublings, steps;
    uint64_t state, sum;
} buffer_job;

/* Replaces random buffers, writing to every page of each. */
static void *replace_buffers(void *argument) {
    buffer_job job = *(buffer_job *)argument;
    char **held = must(calloc(job.slots, sizeof *held));
    for (size_t step = 0; step < job.steps; step++) {
        char **slot = &held[below(&job.state, job.slots)];
        size_t size = spread_size(&job.state, job.least, job.doublings);
        free(*slot);
        touch(*slot = must(malloc(size)), size);
        job.sum += size;
    }
    *(buffer_job *)argument = job;
    return NULL;
}

/* 4 to 512 KiB on two threads. */
uint64_t buffers(void) {
    buffer_job mine = {200, 4 * KIB, 7, 800000, 1, 0}, theirs = mine;
    theirs.state = 2;
    pthread_t other = start_thread(replace_buffers, &theirs);
    replace_buffers(&mine);
    pthread_join(other, NULL);
    return mine.sum + theirs.sum;
}

/* 1 to 32 MiB. */
uint64_t large(void) {
    buffer_job job = {16, MIB, 5, 800, 1, 0};
    replace_buffers(&job);
    return job.sum;
}

static uint64_t replace_blocks(size_t index) {
    buffer_job job = {32, 32 * KIB, 3, 50000, index + 1, 0};
    replace_buffers(&job);
    return job.sum;
}

/* 32 to 256 KiB on 16 threads: too large for most thread caches, too small for a mapping each. */
uint64_t blocks(void) { return run_workers(16, replace_blocks); }

static uint64_t mark_ends(size_t index, size_t slots, size_t steps) {
    volatile char *held[16] = {0};
    uint64_t state = index + 1, sum = 0;
    for (size_t step = 0; step < steps; step++) {
        size_t slot = below(&state, slots), size = 32 * KIB + below(&state, 224 * KIB);
        free((void *)held[slot]);
        held[slot] = must(malloc(size));
        held[slot][0] = held[slot][size - 1] = 1;
        sum += size;
    }
    for (size_t slot = 0; slot < slots; slot++) free((void *)held[slot]);
    return sum;
}

static uint64_t reuse_one(size_t index) { return mark_ends(index, 1, 3000000); }
static uint64_t keep_several(size_t index) { return mark_ends(index, 16, 80000); }

/* The same sizes with only their ends written, so that the calls themselves are what counts: one
 * buffer at a time on two threads, and sixteen on each of 32. */
uint64_t scratch(void) { return run_workers(2, reuse_one); }
uint64_t sparse(void) { return run_workers(32, keep_several); }

/* Strings that grow by appending, and an array that grows by half up to 256 MiB. */
uint64_t grow(void) {
    enum { STRINGS = 1000 };
    static char *text[STRINGS];
    static size_t length[STRINGS];
    uint64_t state = 1, sum = 0;
    for (int step = 0; step < 10000000; step++) {
        size_t i = below(&state, STRINGS);
        if (length[i] > 4000) {
            sum += text[i][0];
            free(text[i]);
            text[i] = NULL;
            length[i] = 0;
        }
        size_t more = 1 + below(&state, 64);
        text[i] = must(realloc(text[i], length[i] + more));
        text[i][length[i]] = (char)(step & 0x7f);
        length[i] += more;
    }
    for (int round = 0; round < 3; round++) {
        char *array = NULL;
        for (size_t size = OS_PAGE, old = 0; size < 256 * MIB; old = size, size += size / 2) {
            array = must(realloc(array, size));
            touch(array + old, size - old);
        }
        sum += array[0];
        free(array);
    }
    return sum;
}

/* One buffer is resized back and forth. */
uint64_t seesaw(void) {
    char *buffer = filled(30000);
    for (int i = 0; i < 2000000; i++) buffer = must(realloc(buffer, i % 2 ? 30000 : 12000));
    return (uint64_t)buffer[0];
}

/* Sixteen images of 4 to 28 MiB, replaced at random and written whole. */
uint64_t images(void) {
    void *slots[16] = {0};
    uint64_t state = 1;
    for (int i = 0; i < 600; i++) {
        size_t slot = below(&state, COUNT_OF(slots));
        void *image = filled(4 * MIB + below(&state, 24 * MIB));
        free(slots[slot]);
        slots[slot] = image;
    }
    return state;
}
