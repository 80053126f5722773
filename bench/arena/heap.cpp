// A private heap against the C library's malloc. The process has had a second thread, so neither
// may skip its locks for being alone.
#include <tarn/heap.h>

#include <benchmark/benchmark.h>

#include <cstdlib>
#include <random>
#include <thread>
#include <vector>

namespace {

class Tarn {
public:
    ~Tarn() { tarn_heap_destroy(heap); }
    void *allocate(size_t size) { return tarn_heap_alloc(heap, size); }
    void release(void *block) { tarn_free(block); }

protected:
    tarn_heap *heap = tarn_heap_create(nullptr);
};

// The path that malloc takes with libtarn-malloc.
struct TarnInUse : Tarn {
    TarnInUse() { tarn_heap_use(heap); }
    void *allocate(size_t size) { return tarn_malloc(size); }
};

struct Malloc {
    void *allocate(size_t size) { return std::malloc(size); }
    void release(void *block) { std::free(block); }
};

void become_threaded(const benchmark::State &) {
    std::thread([] {}).join();
}

template <class Heap>
void *allocate_and_touch(Heap &heap, size_t size) {
    auto *block = static_cast<char *>(heap.allocate(size));
    *block = 1;
    benchmark::DoNotOptimize(block);
    return block;
}

// From 16 bytes to 2 KiB, with each doubling equally likely.
std::vector<size_t> mixed_sizes(size_t count) {
    std::mt19937 random(1);
    std::vector<size_t> sizes(count);
    for (size_t &size : sizes) {
        size_t least = size_t{16} << random() % 7;
        size = least + random() % least;
    }
    return sizes;
}

// Allocates a block of N bytes and frees it.
template <class Heap>
void pair(benchmark::State &state) {
    Heap heap;
    auto size = static_cast<size_t>(state.range(0));
    for (auto _ : state) heap.release(allocate_and_touch(heap, size));
}

template <class Heap>
void run_batch(Heap &heap, std::vector<void *> &blocks) {
    for (void *&block : blocks) block = allocate_and_touch(heap, 64);
    for (void *block : blocks) heap.release(block);
}

// Allocates N blocks of 64 bytes, and frees them in the same order.
template <class Heap>
void batch(benchmark::State &state) {
    Heap heap;
    std::vector<void *> blocks(static_cast<size_t>(state.range(0)));
    for (auto _ : state) run_batch(heap, blocks);
    state.SetItemsProcessed(state.iterations() * state.range(0));
}

// The same in every thread, on one heap.
template <class Heap>
void shared_batch(benchmark::State &state) {
    static Heap heap;
    std::vector<void *> blocks(static_cast<size_t>(state.range(0)));
    for (auto _ : state) run_batch(heap, blocks);
    state.SetItemsProcessed(state.iterations() * state.range(0));
}

// Replaces a random one of N live blocks with a block of a random size.
template <class Heap>
void churn(benchmark::State &state) {
    constexpr size_t steps = size_t{1} << 16;
    Heap heap;
    std::mt19937 random(2);
    std::vector<void *> live(static_cast<size_t>(state.range(0)));
    std::vector<size_t> sizes = mixed_sizes(steps), slots(steps);
    for (size_t &slot : slots) slot = random() % live.size();
    size_t next = 0;
    for (auto _ : state) {
        heap.release(live[slots[next]]);
        live[slots[next]] = allocate_and_touch(heap, sizes[next]);
        next = (next + 1) % steps;
    }
    for (void *block : live) heap.release(block);
}

// A whole task of N blocks of mixed sizes. A private heap is created for it and destroyed with its
// blocks, where malloc's are freed one by one.
template <class Heap>
void task(benchmark::State &state) {
    std::vector<size_t> sizes = mixed_sizes(static_cast<size_t>(state.range(0)));
    std::vector<void *> blocks(sizes.size());
    for (auto _ : state) {
        Heap heap;
        for (size_t i = 0; i < sizes.size(); i++) blocks[i] = allocate_and_touch(heap, sizes[i]);
        if constexpr (std::is_same_v<Heap, Malloc>)
            for (void *block : blocks) heap.release(block);
    }
    state.SetItemsProcessed(state.iterations() * state.range(0));
}

#define COMPARE(name, Heap) BENCHMARK_TEMPLATE(name, Heap)->Setup(become_threaded)
#define COMPARE_ALONE(Heap)                                                                        \
    COMPARE(pair, Heap)->Arg(64)->Arg(4096)->Arg(100000);                                          \
    COMPARE(batch, Heap)->Arg(16)->Arg(1000)->Arg(100000);                                         \
    COMPARE(churn, Heap)->Arg(100)->Arg(10000);                                                    \
    COMPARE(task, Heap)->Arg(100)->Arg(10000)

COMPARE_ALONE(Tarn);
COMPARE_ALONE(TarnInUse);
COMPARE_ALONE(Malloc);
COMPARE(shared_batch, Tarn)->Arg(4)->Arg(1000)->Threads(2);
COMPARE(shared_batch, Malloc)->Arg(4)->Arg(1000)->Threads(2);

} // namespace
