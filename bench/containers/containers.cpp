// std::map, std::list and std::unordered_map on the multipool allocator and on its peers.
//
// A round fills a container, replaces as many random elements, walks it and clears it. Each
// iteration is several rounds in a new process: most peers keep their memory in static variables,
// where one row would otherwise scatter the next. Counters are nanoseconds an element, and its
// resident bytes after a fill and after a trim.
#include <tarn/multipool.hpp>

#include <benchmark/benchmark.h>
#include <boost/pool/pool_alloc.hpp>
#include <ext/bitmap_allocator.h>
#include <ext/mt_allocator.h>
#include <ext/pool_allocator.h>

#include <fcntl.h>
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cmath>
#include <cstring>
#include <list>
#include <map>
#include <random>
#include <unordered_map>
#include <vector>

namespace {

template <template <class> class Allocator>
struct Stateless {
    template <class T>
    Allocator<T> get() {
        return {};
    }
};

// Boost and std::pmr at their fastest: like the multipool, with no lock.
template <class T>
using Boost = boost::fast_pool_allocator<T, boost::default_user_allocator_new_delete,
                                         boost::details::pool::null_mutex>;
template <class T>
using Mt = __gnu_cxx::__mt_alloc<T>;

struct Pmr {
    std::pmr::unsynchronized_pool_resource resource;
    template <class T>
    std::pmr::polymorphic_allocator<T> get() {
        return &resource;
    }
};

struct Multipool {
    tarn::multipool pool;
    template <class T>
    tarn::multipool_allocator<T> get() {
        return pool;
    }
};

template <class Source, class T>
using AllocatorOf = decltype(std::declval<Source &>().template get<T>());
using Entry = std::pair<const uint32_t, uint32_t>;

// Each subject adds an element and returns a handle for it, by which it can remove it.
template <class Container>
struct Keyed {
    using Handle = uint32_t;
    Container container;

    Handle add(uint32_t key) { return container.emplace(key, key).first->first; }
    static uint64_t value(const Entry &entry) { return entry.second; }
};

template <class Source>
using Map = Keyed<std::map<uint32_t, uint32_t, std::less<>, AllocatorOf<Source, Entry>>>;
template <class Source>
using UnorderedMap = Keyed<std::unordered_map<uint32_t, uint32_t, std::hash<uint32_t>,
                                              std::equal_to<>, AllocatorOf<Source, Entry>>>;

template <class Source>
struct List {
    using Container = std::list<uint64_t, AllocatorOf<Source, uint64_t>>;
    using Handle = typename Container::iterator;
    Container container;

    Handle add(uint32_t key) { return container.insert(container.end(), key); }
    static uint64_t value(uint64_t element) { return element; }
};

enum Figure { fill, churn, walk, clear, bytes, trimmed, figure_count };
constexpr const char *figure_names[] = {"fill", "churn", "walk", "clear", "bytes", "trimmed"};
using Figures = std::array<double, figure_count>;

// Resident memory is too coarse to say anything about fewer elements.
constexpr size_t most_elements = 1000000;

// Allocates nothing. Unlike statm, smaps_rollup is exact.
double anonymous_bytes() {
    char text[4096] = {};
    int file = open("/proc/self/smaps_rollup", O_RDONLY);
    const char *field =
        read(file, text, sizeof text - 1) > 0 ? strstr(text, "Anonymous:") : nullptr;
    if (!field) std::abort();
    close(file);
    return 1024 * std::strtod(field + strlen("Anonymous:"), nullptr);
}

// Distinct for distinct numbers, and in no order.
uint32_t key_of(uint32_t number) {
    number *= 0x9E3779B1;
    return (number ^ number >> 15) * 0x85EBCA6B;
}

template <class Subject, class Source>
Figures run_rounds(size_t count, bool weigh) {
    using Container = decltype(Subject::container);
    std::vector<typename Subject::Handle> handles(count);
    std::vector<uint32_t> victims(count);
    std::minstd_rand random;
    const size_t rounds = std::max<size_t>(2, 400000 / count);
    malloc_trim(0);
    const double resident = anonymous_bytes();

    Figures figures{};
    auto time = [&](Figure figure, auto phase) {
        auto start = std::chrono::steady_clock::now();
        phase();
        benchmark::ClobberMemory();
        std::chrono::duration<double, std::nano> spent = std::chrono::steady_clock::now() - start;
        figures[figure] += spent.count() / double(rounds * count);
    };

    Source source;
    uint32_t serial = 0;
    for (size_t round = 0; round < rounds; round++) {
        Subject subject{Container(source.template get<typename Container::value_type>())};
        for (uint32_t &victim : victims) victim = uint32_t(random() % count);
        time(fill, [&] {
            for (auto &handle : handles) handle = subject.add(key_of(serial++));
        });
        if (weigh) {
            figures[bytes] = (anonymous_bytes() - resident) / double(count);
            malloc_trim(0);
            tarn_trim();
            figures[trimmed] = (anonymous_bytes() - resident) / double(count);
            break;
        }
        time(churn, [&] {
            for (uint32_t victim : victims) {
                subject.container.erase(handles[victim]);
                handles[victim] = subject.add(key_of(serial++));
            }
        });
        time(walk, [&] {
            uint64_t sum = 0;
            for (const auto &element : subject.container) sum += Subject::value(element);
            benchmark::DoNotOptimize(sum);
        });
        time(clear, [&] { subject.container.clear(); });
    }
    return figures;
}

using Run = Figures(size_t count, bool weigh);

bool run_in_child(Run *run, size_t count, bool weigh, Figures &figures) {
    int ends[2];
    if (pipe(ends)) return false;
    pid_t child = fork();
    if (child == 0) {
        figures = run(count, weigh);
        _exit(write(ends[1], &figures, sizeof figures) < 0);
    }
    close(ends[1]);
    bool complete = read(ends[0], &figures, sizeof figures) == sizeof figures;
    close(ends[0]);
    return child > 0 && waitpid(child, nullptr, 0) == child && complete;
}

// The least of each figure over all iterations, by allocator and then by container and size.
std::map<std::string, std::map<std::string, Figures>> results;

void measure(benchmark::State &state, Run *run, const char *container, const char *allocator) {
    auto count = size_t(state.range(0));
    std::string row = container + std::string("/") + std::to_string(count);
    for (auto _ : state) {
        Figures figures, weights;
        bool weigh = count == most_elements;
        if (!run_in_child(run, count, false, figures) ||
            (weigh && !run_in_child(run, count, true, weights)))
            return state.SkipWithError("the child failed");
        state.SetIterationTime(1e-9 * double(count) *
                               (figures[fill] + figures[churn] + figures[walk] + figures[clear]));
        Figures &least = results[allocator].emplace(row, figures).first->second;
        for (size_t i = 0; i < figure_count; i++) {
            least[i] = std::min(least[i], figures[i]);
            if (i < bytes || weigh)
                state.counters[figure_names[i]] = (i < bytes ? figures : weights)[i];
        }
    }
}

template <template <class> class Subject>
void add(const char *container, size_t count) {
    auto on = [&](const char *allocator, Run *run) {
        std::string name = std::string(container) + "/" + allocator;
        benchmark::RegisterBenchmark(name.c_str(), measure, run, container, allocator)
            ->Arg(int64_t(count))
            ->UseManualTime()
            ->Iterations(1)
            ->Unit(benchmark::kMillisecond);
    };
#define ON(name, ...) on(name, run_rounds<Subject<__VA_ARGS__>, __VA_ARGS__>)
    ON("multipool", Multipool);
    ON("tarn_allocator", Stateless<tarn::allocator>);
    ON("std_allocator", Stateless<std::allocator>);
    ON("pool_alloc", Stateless<__gnu_cxx::__pool_alloc>);
    ON("bitmap_allocator", Stateless<__gnu_cxx::bitmap_allocator>);
    ON("mt_alloc", Stateless<Mt>);
    ON("boost", Stateless<Boost>);
    ON("pmr", Pmr);
}

// Each allocator's time over the multipool's: geometric means, for each phase and for all.
void summarise() {
    const auto &ours = results["multipool"];
    std::fprintf(stderr, "\n%-18s  fill churn  walk clear   all\n", "time / multipool's");
    for (const auto &[allocator, rows] : results) {
        double logs[bytes] = {}, all = 0, compared = 0;
        for (const auto &[row, figures] : rows) {
            if (!ours.count(row)) continue;
            for (size_t i = 0; i < bytes; i++) logs[i] += std::log(figures[i] / ours.at(row)[i]);
            compared++;
        }
        if (compared == 0) continue;
        std::fprintf(stderr, "%-18s", allocator.c_str());
        for (double sum : logs) {
            std::fprintf(stderr, " %5.2f", std::exp(sum / compared));
            all += sum / compared;
        }
        std::fprintf(stderr, " %5.2f\n", std::exp(all / double(std::size(logs))));
    }
}

} // namespace

int main(int argc, char **argv) { // NOLINT(bugprone-exception-escape)
    for (size_t count : {size_t{1000}, size_t{100000}, most_elements}) {
        add<Map>("map", count);
        add<List>("list", count);
        add<UnorderedMap>("unordered_map", count);
    }
    benchmark::Initialize(&argc, argv);
    if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
    benchmark::RunSpecifiedBenchmarks();
    summarise();
}
