/* sanitized SCENARIO FACE: a program that is built with a sanitizer, and linked with the ordinary
   library. The scenarios are described where they are defined. */
#include "cases/case.h"

#include <tarn/tarn.h>

enum { THREADS = 4, SIZE = 200 };

static const char *face;
static tarn_pool *pool;
static tarn_multipool *multipool;
static tarn_heap *heap;
static _Thread_local tarn_arena *arena;

static bool is(const char *name) { return strcmp(face, name) == 0; }

static void open_face(void) {
    static _Alignas(16) char buffer[64 * KIB];
    tarn_pool_options shared = {.shared = true, .name = "shared"};
    if (is("pool")) pool = tarn_pool_create(SIZE, &shared);
    if (is("buffer")) pool = tarn_pool_create_in(buffer, sizeof buffer, SIZE, &shared);
    if (is("multipool"))
        multipool = tarn_multipool_create(&(tarn_multipool_options){.shared = true});
    if (is("heap")) heap = tarn_heap_create(NULL);
}

static void *take(void) {
    if (is("arena") && !arena) arena = tarn_arena_create(&(tarn_arena_options){.name = "own"});
    void *block = arena       ? tarn_arena_alloc(arena, SIZE)
                  : pool      ? tarn_pool_alloc(pool)
                  : multipool ? tarn_multipool_alloc(multipool, SIZE)
                  : heap      ? tarn_heap_alloc(heap, SIZE)
                              : tarn_realloc(tarn_calloc(1, 1), SIZE);
    REQUIRE(block);
    return memset(block, FILL, SIZE);
}

static void give_back(void **blocks, size_t count) {
    for (size_t i = 0; i < count && !arena; i++) {
        if (pool)
            tarn_pool_free(pool, blocks[i]);
        else if (multipool)
            tarn_multipool_free(multipool, blocks[i], SIZE);
        else
            tarn_free(blocks[i]);
    }
    tarn_arena_destroy(arena);
    arena = NULL;
}

/* Threads take turns by means that order nothing in the sanitizer's eyes. */
static int turn;

static void await_turn(int wanted) {
    while (__atomic_load_n(&turn, __ATOMIC_RELAXED) != wanted) usleep(100);
}

static void end_turn(void) { __atomic_fetch_add(&turn, 1, __ATOMIC_RELAXED); }

static void on_threads(void *(*body)(void *), int count) {
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < count; i++)
        REQUIRE(!pthread_create(&threads[i], NULL, body, (void *)i));
    while (count--) pthread_join(threads[count], NULL);
}

/* reuse: correct threads, each of which gets memory that the others have given back. */
static void *reuse(void *index) {
    for (int round = 0; round < 8; round++) {
        void *blocks[200];
        await_turn(round * THREADS + (int)(intptr_t)index);
        for (size_t i = 0; i < COUNT_OF(blocks); i++) blocks[i] = take();
        give_back(blocks, COUNT_OF(blocks));
        tarn_trim();
        end_turn();
    }
    return NULL;
}

/* ask: correct threads, whose reports Tarn writes in mappings that come and go. */
static void *ask(void *index) {
    for (int round = 0; round < 8; round++) {
        char text[64];
        await_turn(round * THREADS + (int)(intptr_t)index);
        REQUIRE(tarn_stats_metrics(text, sizeof text));
        end_turn();
    }
    return NULL;
}

/* race: two threads write one block. Their calls of Tarn in between must not hide that. */
static volatile long *contested;

static void *race(void *index) {
    await_turn((int)(intptr_t)index);
    give_back((void *[]){take()}, 1);
    *contested = 1;
    give_back((void *[]){take()}, 1);
    end_turn();
    return NULL;
}

/* hold: the only pointer to a block of malloc is in one of Tarn's. drop: that one is then freed.
   lose: the only pointer to one of Tarn's is overwritten. The thread takes its stack with it. */
static void **volatile holder;

static void *hold(void *unused) {
    holder = take();
    *holder = malloc(77);
    return unused;
}

static void *drop(void *unused) {
    hold(unused);
    give_back((void *[]){holder}, 1);
    return holder = NULL;
}

static void *lose(void *unused) {
    take();
    return unused;
}

/* interface: the calls that ask about blocks, and the limits, still work. */
static void interface(void) {
    char *block = tarn_aligned_alloc(4096, 100);
    CHECK((uintptr_t)block % 4096 == 0 && tarn_usable_size(block) >= 100);
    block = tarn_realloc(memset(block, FILL, 100), 5000);
    CHECK(holds_only(block, FILL, 100) && !tarn_realloc(block, SIZE_MAX / 2));
    block = tarn_aligned_realloc(block, 4096, tarn_good_size(6000));
    CHECK((uintptr_t)block % 4096 == 0 && holds_only(block, FILL, 100));
    CHECK(tarn_owns(block) && !tarn_owns(&block) && tarn_defragment(block) == block);
    CHECK(tarn_resize(block, 5000) && !tarn_resize(block, SIZE_MAX / 2));
    tarn_free_sized(block, 5000);

    tarn_set_limit(8 * MIB);
    block = tarn_malloc(5 * MIB);
    CHECK(tarn_resize(block, 1));
    tarn_free(block);
    block = tarn_malloc(5 * MIB);
    CHECK(block && !tarn_malloc(5 * MIB) && errno == ENOMEM && tarn_process_refused());
    tarn_free(block);

    heap = tarn_heap_create(&(tarn_heap_options){.limit = MIB});
    block = tarn_realloc(tarn_heap_alloc(heap, 10), 20);
    CHECK(!tarn_realloc(block, 2 * MIB) && !tarn_process_refused());
    CHECK(tarn_heap_release(heap) == 1);
    block = tarn_realloc(memset(block, FILL, 20), 5 * MIB);
    CHECK(holds_only(block, FILL, 20));
    tarn_free(block);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    face = argv[2];
    open_face();
    if (strcmp(argv[1], "reuse") == 0) on_threads(reuse, THREADS);
    if (strcmp(argv[1], "ask") == 0) on_threads(ask, THREADS);
    if (strcmp(argv[1], "race") == 0) contested = take(), on_threads(race, 2);
    if (strcmp(argv[1], "hold") == 0) on_threads(hold, 1);
    if (strcmp(argv[1], "drop") == 0) on_threads(drop, 1);
    if (strcmp(argv[1], "lose") == 0) on_threads(lose, 1);
    if (strcmp(argv[1], "interface") == 0) interface();
    return failures != 0;
}
