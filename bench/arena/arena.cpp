// A task loop: allocate N objects, write to each, and free them all. The arena runs against APR's
// pools, obstack and std::pmr, each also in its best configuration, and against malloc.
#include <tarn/arena.h>

#include <apr_general.h>
#include <apr_pools.h>
#include <benchmark/benchmark.h>
#include <obstack.h>

#include <cstdlib>
#include <memory_resource>
#include <random>
#include <utility>
#include <vector>

#define obstack_chunk_alloc std::malloc
#define obstack_chunk_free std::free

namespace {

constexpr size_t KiB = 1024;

struct Node {
    Node *next;
    size_t size;
};

// Each of these lives for the length of one benchmark, and `finish` ends a task.
template <size_t limit, bool shared = false, bool local = false>
class TarnWith {
public:
    TarnWith() {
        tarn_arena_options options{};
        options.limit = limit;
        options.shared = shared;
        arena = tarn_arena_create(&options);
        if (local) arena = tarn_arena_local(arena);
    }
    ~TarnWith() { tarn_arena_destroy(arena); }
    void *allocate(size_t size) { return tarn_arena_alloc(arena, size); }
    void finish(Node *) { tarn_arena_reset(arena); }

private:
    tarn_arena *arena;
};
using Tarn = TarnWith<0>;
using TarnLimited = TarnWith<KiB * KiB * KiB>;
using TarnShared = TarnWith<0, true>;
using TarnSharedLocal = TarnWith<0, true, true>;

// A subpool, whose blocks stay in its parent's allocator. It aligns to only 8 bytes.
class Apr {
public:
    Apr() {
        static const apr_status_t started = apr_initialize();
        if (started != APR_SUCCESS || apr_pool_create(&pool, nullptr) != APR_SUCCESS) std::abort();
    }
    ~Apr() { apr_pool_destroy(pool); }
    void *allocate(size_t size) { return apr_palloc(pool, size); }
    void finish(Node *) { apr_pool_clear(pool); }

private:
    apr_pool_t *pool = nullptr;
};

template <int chunk>
class ObstackWith {
public:
    ObstackWith() {
        obstack_begin(&stack, chunk);
        bottom = obstack_alloc(&stack, 0);
    }
    ~ObstackWith() { obstack_free(&stack, nullptr); }
    void *allocate(size_t size) { return obstack_alloc(&stack, static_cast<int>(size)); }
    void finish(Node *) {
        obstack_free(&stack, bottom);
        bottom = obstack_alloc(&stack, 0);
    }

private:
    obstack stack{};
    void *bottom;
};
using Obstack = ObstackWith<0>;
using ObstackRoomy = ObstackWith<64 * KiB>;

class Pmr {
public:
    void *allocate(size_t size) { return resource.allocate(size, 16); }
    void finish(Node *) { resource.release(); }

private:
    std::pmr::monotonic_buffer_resource resource;
};

// With a buffer that holds any task here, so that it never grows or frees.
class PmrInBuffer {
public:
    void *allocate(size_t size) { return resource.allocate(size, 16); }
    void finish(Node *) { resource.release(); }

private:
    alignas(64) static inline char buffer[16 * KiB * KiB];
    std::pmr::monotonic_buffer_resource resource{buffer, sizeof buffer};
};

struct Malloc {
    void *allocate(size_t size) { return std::malloc(size); }
    void finish(Node *node) {
        while (node) std::free(std::exchange(node, node->next));
    }
};

std::vector<size_t> object_sizes(const benchmark::State &state) {
    std::mt19937 random(1);
    std::vector<size_t> sizes(static_cast<size_t>(state.range(0)));
    for (size_t &size : sizes) size = 16 + random() % 113;
    return sizes;
}

// Not inlined, as a task's code seldom is: the allocator's state has to be in memory.
template <class Arena>
[[gnu::noinline]] Node *run_task(Arena &arena, const std::vector<size_t> &sizes) {
    Node *list = nullptr;
    for (size_t size : sizes) {
        list = new (arena.allocate(size)) Node{list, size};
        benchmark::DoNotOptimize(list);
    }
    return list;
}

template <class Arena>
void repeat(benchmark::State &state, const std::vector<size_t> &sizes) {
    Arena arena;
    for (auto _ : state) arena.finish(run_task(arena, sizes));
    state.SetItemsProcessed(state.iterations() * state.range(0));
}

// One arena serves every task. Objects have from 16 to 128 bytes.
template <class Arena>
void task(benchmark::State &state) {
    repeat<Arena>(state, object_sizes(state));
}

// Every 250th object is a buffer of up to 256 KiB.
template <class Arena>
void task_with_buffers(benchmark::State &state) {
    std::mt19937 random(2);
    std::vector<size_t> sizes = object_sizes(state);
    for (size_t i = 100; i < sizes.size(); i += 250) sizes[i] = 4 * KiB << random() % 7;
    repeat<Arena>(state, sizes);
}

// Each task has an arena of its own.
template <class Arena>
void task_in_new_arena(benchmark::State &state) {
    std::vector<size_t> sizes = object_sizes(state);
    for (auto _ : state) {
        Arena arena;
        Node *list = run_task(arena, sizes);
        if constexpr (std::is_same_v<Arena, Malloc>) arena.finish(list);
    }
    state.SetItemsProcessed(state.iterations() * state.range(0));
}

#define COMPARE(Arena)                                                                             \
    BENCHMARK_TEMPLATE(task, Arena)->Arg(20)->Arg(1000)->Arg(100000);                              \
    BENCHMARK_TEMPLATE(task_with_buffers, Arena)->Arg(2000);                                       \
    BENCHMARK_TEMPLATE(task_in_new_arena, Arena)->Arg(20)->Arg(1000)

COMPARE(Tarn);
COMPARE(TarnLimited);
COMPARE(TarnShared);
COMPARE(TarnSharedLocal);
COMPARE(Apr);
COMPARE(Obstack);
COMPARE(ObstackRoomy);
COMPARE(Pmr);
COMPARE(PmrInBuffer);
COMPARE(Malloc);

} // namespace
