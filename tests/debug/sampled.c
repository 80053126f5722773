/* sampled SCENARIO [SIZE]: many allocations, of which guard_sample picks some. A picked block is
 * known by its usable size, which is exact, and no class has an odd size. */
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (puts(#condition), exit(1)))

static size_t size;
static void *volatile kept;

static int is_picked(void *block) { return (int)(malloc_usable_size(block) % 2); }

static void count_picked(void) {
    long count = 0;
    for (long i = 0; i < 200000; i++) {
        void *block = malloc(size);
        count += is_picked(block);
        free(block);
    }
    printf("%ld\n", count);
}

static void *use_after_free(void *unused) {
    for (long i = 0; i < 10000000; i++) {
        volatile char *block = malloc(size);
        free((void *)block);
        (void)block[0];
    }
    return unused;
}

static void in_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, use_after_free, NULL);
    pthread_join(thread, NULL);
}

static void *allocate_few(void *count) {
    for (int i = 0; i < 20; i++) {
        void *block = malloc(size);
        *(long *)count += is_picked(block);
        free(block);
    }
    return NULL;
}

static void in_brief_threads(void) {
    long count = 0;
    for (int i = 0; i < 1000; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, allocate_few, &count);
        pthread_join(thread, NULL);
    }
    printf("%ld\n", count);
}

/* Prints how many bytes of what it keeps were picked, and whether another site still gets a slot.
 */
static void hoard(void) {
    size_t bytes = 0;
    for (int i = 0; i < 3000; i++) bytes += is_picked(kept = malloc(size)) ? size : 0;
    printf("%zu %d\n", bytes, is_picked(kept = malloc(33)));
}

static _Atomic(unsigned char *) exchange[64];

/* Each block is filled with the low byte of its usable size. */
static void *churn(void *argument) {
    unsigned seed = (unsigned)(uintptr_t)argument;
    for (int i = 0; i < 4000; i++) {
        size_t bytes = (size_t)rand_r(&seed) % (i % 16 ? 300 : 40000), alignment = 8u << i % 11;
        unsigned char *block = i % 3 ? calloc(1, bytes) : aligned_alloc(alignment, bytes);
        REQUIRE(block && malloc_usable_size(block) >= bytes);
        REQUIRE((uintptr_t)block % (i % 3 ? 16 : alignment) == 0);
        for (size_t at = 0; i % 3 && at < bytes; at++) REQUIRE(!block[at]);
        memset(block, (int)malloc_usable_size(block), malloc_usable_size(block));
        if (!(block = atomic_exchange(&exchange[rand_r(&seed) % 64], block))) continue;
        size_t had = malloc_usable_size(block);
        if (i % 2) block = realloc(block, ++bytes);
        for (size_t at = 0; at < had && at < bytes; at++) REQUIRE(block[at] == (had & 0xff));
        free(block);
    }
    return NULL;
}

static void churn_and_fork(void) {
    pthread_t threads[3];
    for (uintptr_t i = 0; i < 3; i++) pthread_create(&threads[i], NULL, churn, (void *)i);
    for (int i = 0, status; i < 10; i++) {
        if (fork() == 0) free(malloc(33)), _exit(0);
        REQUIRE(wait(&status) > 0 && status == 0);
    }
    for (size_t i = 0; i < 3; i++) pthread_join(threads[i], NULL);
}

int main(int count, char **words) {
    size = count > 2 ? strtoul(words[2], NULL, 10) : 0;
    if (strcmp(words[1], "count") == 0) count_picked();
    if (strcmp(words[1], "use_after_free") == 0) in_thread();
    if (strcmp(words[1], "brief_threads") == 0) in_brief_threads();
    if (strcmp(words[1], "hoard") == 0) hoard();
    if (strcmp(words[1], "churn") == 0) churn_and_fork();
    return 0;
}
