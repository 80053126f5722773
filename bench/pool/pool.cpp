// tarn_pool against its peers, with 24-byte tree nodes.
//
// Each iteration is a whole row on a new pool, after both allocators have given all their free
// memory to the system. So every pool pays for its page faults, and none for its destruction.
#include "peers.hpp"
#include "targets.hpp"

#include <tarn/malloc.h>

#include <malloc.h>
#include <unistd.h>

#include <chrono>
#include <fstream>
#include <numeric>
#include <random>
#include <thread>
#include <utility>

namespace {

constexpr size_t rounds = 10, million = 1000000;

using Nodes = std::vector<Node *>;

template <class Pool>
Node *make(Pool &pool, Node *left, uint64_t key) {
    return new (pool.allocate()) Node{left, nullptr, key};
}

// Each node points to the one before, and the last is returned.
template <class Pool>
Node *fill(Pool &pool, Nodes &nodes) {
    Node *last = nullptr;
    uint64_t key = 0;
    for (Node *&node : nodes) node = last = make(pool, last, key++);
    benchmark::ClobberMemory();
    return last;
}

template <class Pool>
void empty(Pool &pool, const Nodes &nodes) {
    for (Node *node : nodes) pool.release(node);
    benchmark::ClobberMemory();
}

std::vector<uint32_t> shuffled(size_t count) {
    std::vector<uint32_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), std::mt19937(1));
    return order;
}

// A row has `run`, which is timed, and may have `finish`, which frees what that left.
struct Row {
    template <class Pool>
    void finish(Pool &) {}
};

template <size_t count>
struct Batch : Row {
    Nodes nodes = Nodes(count);
    template <class Pool>
    void run(Pool &pool) {
        for (size_t round = 0; round < rounds; round++) {
            fill(pool, nodes);
            empty(pool, nodes);
        }
    }
};

struct NeverFreed {
    Node *kept = nullptr;
    template <class Pool>
    void run(Pool &pool) {
        Node *last = nullptr;
        for (size_t key = 0; key < 10 * million; key++) last = make(pool, last, key);
        kept = last;
    }
    template <class Pool>
    void finish(Pool &pool) {
        while (kept) pool.release(std::exchange(kept, kept->left));
    }
};

struct Reverse : Row {
    Nodes nodes = Nodes(million);
    template <class Pool>
    void run(Pool &pool) {
        for (size_t round = 0; round < rounds; round++) {
            fill(pool, nodes);
            std::for_each(nodes.rbegin(), nodes.rend(), [&](Node *node) { pool.release(node); });
        }
    }
};

// Nodes are freed in random order, allocated again, and walked through their links.
struct RandomWalk {
    Nodes nodes = Nodes(million);
    std::vector<uint32_t> order = shuffled(million);
    template <class Pool>
    void run(Pool &pool) {
        fill(pool, nodes);
        for (size_t round = 0; round < 3; round++) {
            for (uint32_t index : order) pool.release(nodes[index]);
            uint64_t sum = 0;
            for (Node *node = fill(pool, nodes); node; node = node->left) sum += node->key;
            benchmark::DoNotOptimize(sum);
        }
    }
    template <class Pool>
    void finish(Pool &pool) {
        empty(pool, nodes);
    }
};

// Ten million times, a random one of 100,000 nodes is replaced.
struct Churn {
    Nodes nodes = Nodes(100000);
    std::vector<uint32_t> order = shuffled(million);
    Churn() {
        for (uint32_t &index : order) index %= nodes.size();
    }
    template <class Pool>
    void run(Pool &pool) {
        fill(pool, nodes);
        for (size_t round = 0; round < rounds; round++) {
            for (uint32_t index : order) {
                pool.release(nodes[index]);
                nodes[index] = make(pool, nullptr, index);
            }
        }
    }
    template <class Pool>
    void finish(Pool &pool) {
        empty(pool, nodes);
    }
};

// The same, but a random slot is emptied if it is full and filled if it is empty, so that neither
// the compiler nor the processor knows which call comes next.
struct Toggle : Churn {
    Toggle() {
        std::mt19937 random(1);
        for (uint32_t &index : order) index = static_cast<uint32_t>(random() % nodes.size());
    }
    template <class Pool>
    void run(Pool &pool) {
        std::fill(nodes.begin(), nodes.end(), nullptr);
        for (size_t round = 0; round < 3; round++) {
            for (uint32_t index : order) {
                if (Node *&node = nodes[index])
                    pool.release(std::exchange(node, nullptr));
                else
                    node = make(pool, nullptr, index);
            }
        }
    }
    template <class Pool>
    void finish(Pool &pool) {
        for (Node *node : nodes)
            if (node) pool.release(node);
    }
};

// The threads share 1.6 million nodes, which each allocates and frees a hundred at a time.
template <size_t count>
struct Shared : Row {
    template <class Pool>
    void run(Pool &pool) {
        std::vector<std::thread> threads(count);
        for (std::thread &thread : threads) {
            thread = std::thread([&pool] {
                Nodes nodes(100);
                for (size_t round = 0; round < 16000 / count; round++) {
                    fill(pool, nodes);
                    empty(pool, nodes);
                }
            });
        }
        for (std::thread &thread : threads) thread.join();
    }
};

void give_back_everything() {
    tarn_trim();
    malloc_trim(0);
}

template <class R, class Pool>
[[gnu::noinline]] void run_row(R &row, Pool &pool) {
    row.run(pool);
}

template <class R, class Pool>
void time_row(benchmark::State &state) {
    R row;
    for (auto _ : state) {
        give_back_everything();
        auto start = std::chrono::steady_clock::now();
        Pool pool;
        run_row(row, pool);
        std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
        state.SetIterationTime(elapsed.count());
        row.finish(pool);
    }
}

// Memory

double resident_mib() {
    size_t size = 0, resident = 0;
    std::ifstream("/proc/self/statm") >> size >> resident;
    return static_cast<double>(resident * static_cast<size_t>(sysconf(_SC_PAGESIZE))) / (1 << 20);
}

template <class Pool>
void shrink(Pool &, Nodes &) {
    malloc_trim(0);
}

void shrink(TarnPool<false> &pool, Nodes &nodes) {
    auto move = [](void *from, void *to, void *context) {
        Node *node = new (to) Node(*static_cast<Node *>(from));
        (*static_cast<Nodes *>(context))[node->key] = node;
        return true;
    };
    tarn_pool_compact(pool.handle(), move, &nodes);
}

// What is resident with two million nodes, and when a random 1% of them is left.
template <class Pool>
void survivors(benchmark::State &state) {
    Nodes nodes(2 * million);
    std::vector<uint32_t> order = shuffled(nodes.size());
    size_t kept = nodes.size() / 100;
    for (auto _ : state) {
        give_back_everything();
        double before = resident_mib();
        Pool pool;
        fill(pool, nodes);
        state.counters["full_MiB"] = resident_mib() - before;
        for (size_t i = kept; i < order.size(); i++) pool.release(nodes[order[i]]);
        shrink(pool, nodes);
        state.counters["left_MiB"] = resident_mib() - before;
        for (size_t i = 0; i < kept; i++) pool.release(nodes[order[i]]);
    }
}

// The table

using PrivatePmr = Pmr<std::pmr::unsynchronized_pool_resource>;
using SharedPmr = Pmr<std::pmr::synchronized_pool_resource>;

std::vector<std::string> rows;

template <class R, class Pool>
void add(const std::string &name) {
    auto *added = benchmark::RegisterBenchmark(name.c_str(), time_row<R, Pool>);
    added->UseManualTime()->Unit(benchmark::kMillisecond);
}

template <class R, bool shared = false>
void add_row(const std::string &row) {
    rows.push_back(row);
    add<R, TarnPool<shared>>(row + "/tarn");
    add<R, NewDelete>(row + "/new");
    add<R, std::conditional_t<shared, Locked<FreeList>, FreeList>>(row + "/list");
    add<R, std::conditional_t<shared, Locked<Boost>, Boost>>(row + "/boost");
    add<R, std::conditional_t<shared, Locked<Foonathan>, Foonathan>>(row + "/foonathan");
    add<R, std::conditional_t<shared, SharedPmr, PrivatePmr>>(row + "/pmr");
}

template <class Pool>
void add_survivors(const std::string &name) {
    auto *added = benchmark::RegisterBenchmark(("survivors/" + name).c_str(), survivors<Pool>);
    added->Iterations(1)->Unit(benchmark::kMillisecond);
}

} // namespace

int main(int argc, char **argv) {
    benchmark::Initialize(&argc, argv);
    if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;

    add_row<Batch<100000>>("batch_100k");
    add_row<Batch<million>>("batch_1m");
    add_row<NeverFreed>("never_freed");
    add_row<Reverse>("reverse");
    add_row<RandomWalk>("random_walk");
    add_row<Churn>("churn");
    add_row<Toggle>("toggle");
    add_row<Shared<2>, true>("shared_2");
    add_row<Shared<16>, true>("shared_16");

    add_survivors<TarnPool<false>>("tarn");
    add_survivors<NewDelete>("new");
    add_survivors<FreeList>("list");
    add_survivors<Boost>("boost");
    add_survivors<Foonathan>("foonathan");
    add_survivors<PrivatePmr>("pmr");

    // --benchmark_out gives the same runs as JSON or CSV.
    TargetReporter reporter(rows);
    benchmark::RunSpecifiedBenchmarks(&reporter);
    benchmark::Shutdown();
}
