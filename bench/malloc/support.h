/* What the malloc benchmarks share: seeded sizes, chains of blocks, threads and a clock. */
#ifndef TARN_BENCH_SUPPORT_H
#define TARN_BENCH_SUPPORT_H

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

enum { KIB = 1024, MIB = 1024 * 1024, OS_PAGE = 4096 };

/* 31 random bits. */
static inline uint64_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return *state >> 33;
}

static inline size_t below(uint64_t *state, size_t bound) {
    return next_random(state) * bound >> 31;
}

/* 8 to about 1,000 bytes, with each power of two equally likely. */
static inline size_t small_size(uint64_t *state) {
    uint64_t r = next_random(state);
    size_t top = (size_t)16 << ((r & 0xff) * 7 >> 8);
    return 8 + ((r >> 8) & (top - 1));
}

/* From `least` to below `least << doublings`, with each doubling equally likely. */
static inline size_t spread_size(uint64_t *state, size_t least, size_t doublings) {
    size_t size = least << below(state, doublings);
    return size + below(state, size);
}

static inline _Noreturn void fail(const char *cause) {
    fprintf(stderr, "%s\n", cause);
    abort();
}

static inline void *must(void *block) {
    if (!block) fail("out of memory");
    return block;
}

static inline void *filled(size_t size) { return memset(must(malloc(size)), 1, size); }

/* Makes a block resident, as using it would. */
static inline void touch(char *block, size_t size) {
    for (size_t at = 0; at < size; at += OS_PAGE) block[at] = 1;
}

/* Blocks linked through their first words, so that holding them takes no other memory. */
typedef struct chain {
    struct chain *next;
    size_t size;
} chain;

/* Adds a resident block of `size` bytes, which is at least sizeof(chain). */
static inline void chain_add(chain **head, size_t size) {
    chain *block = must(malloc(size));
    touch((char *)block, size);
    *block = (chain){*head, size};
    *head = block;
}

/* Frees every block, newest first, and returns the sum of their sizes. */
static inline uint64_t chain_free(chain **head) {
    uint64_t bytes = 0;
    for (chain *block = *head, *next; block; block = next) {
        next = block->next;
        bytes += block->size;
        free(block);
    }
    *head = NULL;
    return bytes;
}

static inline pthread_t start_thread(void *(*run)(void *), void *argument) {
    pthread_t id;
    if (pthread_create(&id, NULL, run, argument)) fail("cannot start a thread");
    return id;
}

typedef struct {
    pthread_t id;
    uint64_t (*work)(size_t index);
    size_t index;
    uint64_t sum;
} worker;

static inline void *worker_run(void *argument) {
    worker *self = argument;
    self->sum = self->work(self->index);
    return NULL;
}

/* Runs work(0) to work(count - 1) at once, on a thread each, and adds up their results. */
static inline uint64_t run_workers(size_t count, uint64_t (*work)(size_t index)) {
    worker workers[count];
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        workers[i] = (worker){.work = work, .index = i};
        workers[i].id = start_thread(worker_run, &workers[i]);
    }
    for (size_t i = 0; i < count; i++) {
        pthread_join(workers[i].id, NULL);
        sum += workers[i].sum;
    }
    return sum;
}

static inline uint64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

#endif
