// The fixed heap against Boost.Interprocess's best-fit heap in the same buffer, and against the C
// library's malloc, which has no buffer to stay in.
#include <tarn/fixed.h>

#include <benchmark/benchmark.h>
#include <boost/interprocess/mem_algo/rbtree_best_fit.hpp>
#include <boost/interprocess/sync/mutex_family.hpp>

#include <cstdlib>
#include <random>
#include <vector>

namespace {

constexpr size_t buffer_size = size_t{16} << 20;
alignas(64) unsigned char buffer[buffer_size];

template <bool guards>
class Fixed {
public:
    Fixed() {
        tarn_fixed_options options{};
        options.guards = guards;
        heap = tarn_fixed_init_with(buffer, buffer_size, &options);
    }
    void *allocate(size_t size) { return tarn_fixed_alloc(heap, size); }
    void release(void *block) { tarn_fixed_free(heap, block); }

private:
    tarn_fixed *heap;
};
using Tarn = Fixed<false>;
using TarnGuarded = Fixed<true>;

// At its fastest: no lock, and plain pointers in place of relative ones.
class Boost {
public:
    void *allocate(size_t size) { return heap->allocate(size); }
    void release(void *block) { heap->deallocate(block); }

private:
    using Heap =
        boost::interprocess::rbtree_best_fit<boost::interprocess::null_mutex_family, void *>;
    Heap *heap = new (buffer) Heap(buffer_size, 0);
};

struct Malloc {
    void *allocate(size_t size) { return std::malloc(size); }
    void release(void *block) { std::free(block); }
};

// From 16 bytes to 2 KiB, with each doubling equally likely.
size_t pick_size(std::mt19937 &random) {
    size_t least = size_t{16} << random() % 7;
    return least + random() % least;
}

// Replaces a random one of N live blocks with a block of a random size.
template <class Heap>
void churn(benchmark::State &state) {
    struct Step {
        size_t slot, size;
    };
    Heap heap;
    std::mt19937 random(1);
    std::vector<void *> live(static_cast<size_t>(state.range(0)));
    for (void *&block : live) block = heap.allocate(pick_size(random));
    std::vector<Step> steps(size_t{1} << 16);
    for (Step &step : steps) step = {random() % live.size(), pick_size(random)};

    size_t next = 0;
    for (auto _ : state) {
        auto [slot, size] = steps[next];
        if (++next == steps.size()) next = 0;
        heap.release(live[slot]);
        live[slot] = heap.allocate(size);
        if (!live[slot]) {
            state.SkipWithError("a request was refused");
            break;
        }
    }
    for (void *block : live) heap.release(block);
}

// Allocates and frees a block that fits none of N holes. Bounded time means that N does not matter.
template <class Heap>
void past_holes(benchmark::State &state) {
    Heap heap;
    std::mt19937 random(1);
    std::vector<void *> blocks(2 * static_cast<size_t>(state.range(0)));
    for (void *&block : blocks) block = heap.allocate(pick_size(random));
    for (size_t i = 0; i < blocks.size(); i += 2) heap.release(blocks[i]);

    for (auto _ : state) {
        void *block = heap.allocate(4096);
        benchmark::DoNotOptimize(block);
        if (!block) {
            state.SkipWithError("a request was refused");
            break;
        }
        heap.release(block);
    }
    for (size_t i = 1; i < blocks.size(); i += 2) heap.release(blocks[i]);
}

void counts(benchmark::internal::Benchmark *run) { run->Arg(100)->Arg(10000); }

BENCHMARK_TEMPLATE(churn, Tarn)->Apply(counts);
BENCHMARK_TEMPLATE(churn, TarnGuarded)->Apply(counts);
BENCHMARK_TEMPLATE(churn, Boost)->Apply(counts);
BENCHMARK_TEMPLATE(churn, Malloc)->Apply(counts);
BENCHMARK_TEMPLATE(past_holes, Tarn)->Apply(counts);
BENCHMARK_TEMPLATE(past_holes, Boost)->Apply(counts);
BENCHMARK_TEMPLATE(past_holes, Malloc)->Apply(counts);

} // namespace
