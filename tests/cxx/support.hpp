// What the tests of the C++ headers share.
#ifndef TESTS_CXX_SUPPORT_HPP
#define TESTS_CXX_SUPPORT_HPP

#include <tarn/tarn.hpp>

#include <gtest/gtest.h>

#include <array>
#include <functional>
#include <string>
#include <vector>

inline constexpr std::size_t small_limit = std::size_t{64} << 10;
inline constexpr std::size_t impossible = PTRDIFF_MAX - (1 << 20);
inline constexpr char long_text[] = "a text that is too long for the inside of a string";

struct Failure {};

// Logs its id when it is destroyed. A negative id makes its constructor throw.
struct Logged {
    static inline std::vector<int> ended;
    int id;

    explicit Logged(int id) : id(id) {
        if (id < 0) throw Failure();
    }
    Logged(const Logged &) = delete;
    ~Logged() { ended.push_back(id); }

    static std::vector<int> take() { return std::exchange(ended, {}); }
};

using Ids = std::vector<int>;

struct alignas(256) Wide {
    char bytes[256];
};

inline bool is_aligned(const void *block, std::size_t alignment) {
    return reinterpret_cast<std::uintptr_t>(block) % alignment == 0;
}

template <class Options>
Options limited(std::size_t limit = small_limit) {
    Options options{};
    options.limit = limit;
    return options;
}

template <class T>
inline constexpr bool is_move_only =
    std::is_nothrow_move_constructible_v<T> &&std::is_nothrow_move_assignable_v<T> &&
    !std::is_copy_constructible_v<T> && !std::is_copy_assignable_v<T>;

struct ProcessLimit {
    static constexpr std::size_t bytes = std::size_t{16} << 20;
    ProcessLimit() { tarn_set_limit(bytes); }
    ~ProcessLimit() { tarn_set_limit(0); }
};

// A new-handler that calls `action`, and gives up after `patience` calls.
class Handler {
public:
    static inline int calls;

    explicit Handler(
        int patience, std::function<void()> action = [] {}) {
        calls = 0;
        patience_ = patience;
        action_ = std::move(action);
        std::set_new_handler([] {
            if (++calls == patience_) std::set_new_handler(nullptr);
            action_();
        });
    }
    ~Handler() { std::set_new_handler(nullptr); }

private:
    static inline int patience_;
    static inline std::function<void()> action_;
};

#endif
