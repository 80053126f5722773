/* unload LIBRARY: Tarn can be loaded late, by a process that already has threads, and closed while
   threads that used it live on. They exit, the process forks, and a block outlives the closing. */
#include "../case.h"

enum { THREADS = 4 };
static void *(*allocate)(size_t);
static void (*release)(void *);
static pthread_barrier_t step;

static void *load(const char *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) give_up(__LINE__, dlerror());
    allocate = dlsym(library, "tarn_malloc");
    release = dlsym(library, "tarn_free");
    REQUIRE(allocate && release);
    return library;
}

static void *body(void *argument) {
    pthread_barrier_wait(&step); /* loaded */
    for (size_t i = 0; i < 2000; i++) {
        void *block = allocate((size_t)16 << i % 16);
        REQUIRE(block);
        release(block);
    }
    pthread_barrier_wait(&step); /* used */
    pthread_barrier_wait(&step); /* closed */
    return argument;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    watchdog(PATIENCE);
    pthread_barrier_init(&step, NULL, THREADS + 1);
    void *kept = NULL;
    for (int round = 0; round < 20; round++) {
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++) threads[i] = start_thread(body, NULL);
        void *library = load(argv[1]);
        CHECK(!kept || holds_only(kept, FILL, 100));
        release(kept);
        kept = memset(allocate(100), FILL, 100);
        pthread_barrier_wait(&step);
        pthread_barrier_wait(&step);
        CHECK(dlclose(library) == 0);
        pthread_barrier_wait(&step);
        for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
        CHECK(child_allocates());
    }
    return verdict();
}
