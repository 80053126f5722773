// How the C++ headers fail. Nothing in tarn::detail is part of the interface.
#ifndef TARN_DETAIL_FAILURE_HPP
#define TARN_DETAIL_FAILURE_HPP

#include <tarn/heap.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <new>
#include <stdexcept>
#include <type_traits>

namespace tarn::detail {

#ifdef __cpp_exceptions
template <class Error>
[[noreturn]] void throw_or_stop(const Error &error) {
    throw error;
}

// Calls `action`, and returns what it threw. No exception may pass through the library's C frames.
template <class Action>
std::exception_ptr capture(Action &&action) noexcept {
    try {
        action();
        return nullptr;
    } catch (...) {
        return std::current_exception();
    }
}
#else
[[noreturn]] inline void throw_or_stop(const std::exception &error) {
    std::fprintf(stderr, "tarn: cannot throw without exceptions: %s\n", error.what());
    std::abort();
}

template <class Action>
std::exception_ptr capture(Action &&action) noexcept {
    action();
    return nullptr;
}
#endif

inline tarn_heap *heap_in_use() noexcept {
    tarn_heap *heap = tarn_heap_use(nullptr);
    tarn_heap_use(heap);
    return heap;
}

// An attempt on the general allocator, which has no limit of its own unless a heap is in use.
struct general_attempt;

// After `attempt` has returned null: calls the new-handler and tries again, until there is none.
// The handler is the process's, and is not called for the limit of one pool, arena or heap. The
// first answer about that may stem from an older request, so a new attempt confirms it.
template <class Attempt, class... Args>
[[gnu::cold, gnu::noinline]] void *retry(Attempt attempt, Args... args) {
    bool unlimited = std::is_same_v<Attempt, general_attempt> && !heap_in_use();
    for (bool confirmed = unlimited; std::new_handler handler = std::get_new_handler();
         confirmed = true) {
        if (!unlimited && !tarn_process_refused()) break;
        if (confirmed) handler();
        if (void *block = attempt(args...)) return block;
    }
    return nullptr;
}

template <class Attempt, class... Args>
[[gnu::cold, gnu::noinline, gnu::returns_nonnull]] void *retry_or_throw(Attempt attempt,
                                                                        Args... args) {
    void *block = retry(attempt, args...);
    if (!block) throw_or_stop(std::bad_alloc());
    return block;
}

// Makes a C call that returns null behave as new does, and as new (std::nothrow) does.
// Arguments stay in registers, where more than two captures would be stored on the fast path.
template <class Attempt, class... Args>
inline void *or_throw(Attempt attempt, Args... args) {
    void *block = attempt(args...);
    return TARN_LIKELY(block) ? block : retry_or_throw(attempt, args...);
}

template <class Attempt>
inline void *or_null(Attempt attempt) noexcept {
    void *block = attempt();
    if (!TARN_LIKELY(block)) capture([&] { block = retry(attempt); });
    return block;
}

// The same for a call that creates a handle, which may also refuse its options.
template <class Attempt>
auto create_or_throw(const char *if_invalid, Attempt attempt) {
    auto *handle = attempt();
    if (handle) return handle;
    if (errno == EINVAL) throw_or_stop(std::invalid_argument(if_invalid));
    return static_cast<decltype(handle)>(retry_or_throw(attempt));
}

template <class T>
std::size_t array_size(std::size_t count) {
    if (count > PTRDIFF_MAX / sizeof(T)) throw_or_stop(std::bad_array_new_length());
    return count * sizeof(T);
}

// Undoes a step if the scope is left before `keep`. Unlike a catch, it compiles without exceptions.
template <class Action>
class undo {
public:
    explicit undo(Action action) noexcept : action_(action) {}
    undo(const undo &) = delete;
    undo &operator=(const undo &) = delete;
    ~undo() {
        if (!kept_) action_();
    }
    void keep() noexcept { kept_ = true; }

private:
    Action action_;
    bool kept_ = false;
};

} // namespace tarn::detail

#endif
