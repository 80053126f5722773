// Follows Google Benchmark's table with each row's ratios, and the targets that they are held to.
#ifndef TARN_BENCH_POOL_TARGETS_HPP
#define TARN_BENCH_POOL_TARGETS_HPP

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

// Benchmarks are named ROW/POOL. A pool's time on a row is the median of its repetitions.
class TargetReporter : public benchmark::ConsoleReporter {
public:
    explicit TargetReporter(std::vector<std::string> rows)
        : ConsoleReporter(OO_Tabular), rows(std::move(rows)) {}

    void ReportRuns(const std::vector<Run> &runs) override {
        ConsoleReporter::ReportRuns(runs);
        for (const Run &run : runs) {
            if (run.run_type == Run::RT_Aggregate && run.aggregate_name != "median") continue;
            const std::string &name = run.run_name.function_name;
            size_t slash = name.find('/');
            times[name.substr(0, slash)][name.substr(slash + 1)] = run.GetAdjustedRealTime();
        }
    }

    void Finalize() override {
        std::printf("\n%-12s %9s   %-22s %-22s %s\n", "row", "tarn, ms", "best peer / tarn",
                    "new / tarn", "pmr / tarn");
        std::map<std::string, double> logarithms; // summed over the rows, for each peer
        size_t counted = 0;
        for (const std::string &row : rows) {
            std::map<std::string, double> &peers = times[row];
            auto tarn = peers.extract("tarn");
            if (!tarn || !peers.count("new") || !peers.count("pmr")) continue;
            for (auto &[peer, time] : peers) logarithms[peer] += std::log(time /= tarn.mapped());
            auto best = least(peers);
            bool batch = row.rfind("batch", 0) == 0 || row == "never_freed";
            bool shared = row.rfind("shared", 0) == 0;
            std::printf("%-12s %9.2f   %-22s %-22s %s\n", row.c_str(), tarn.mapped(),
                        (verdict(best->second, 1 / 1.15) + " " + best->first).c_str(),
                        verdict(peers["new"], batch ? 4 : 0).c_str(),
                        verdict(peers["pmr"], shared ? 3 : 0).c_str());
            counted++;
        }
        if (!counted) return;
        auto best = least(logarithms);
        std::printf("geometric mean of the best peer, %s: %s\n", best->first.c_str(),
                    verdict(std::exp(best->second / static_cast<double>(counted)), 1.3).c_str());
    }

private:
    using Figures = std::map<std::string, double>;

    static Figures::const_iterator least(const Figures &figures) {
        return std::min_element(figures.begin(), figures.end(),
                                [](auto &a, auto &b) { return a.second < b.second; });
    }

    // A target of 0 is none.
    static std::string verdict(double ratio, double target) {
        char text[32];
        const char *word = target == 0 ? "" : ratio >= target ? " met" : " MISSED";
        std::snprintf(text, sizeof text, "%.2f%s", ratio, word);
        return text;
    }

    std::vector<std::string> rows;
    std::map<std::string, Figures> times;
};

#endif
