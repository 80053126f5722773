// Tasks that are suspended, and may go on on another thread.
//
// A heap_scope and an arena_scope belong to the thread. What is here takes them off the thread
// while a task waits, and puts them on the one that resumes it.
#ifndef TARN_TASK_HPP
#define TARN_TASK_HPP

#include <tarn/arena_object.hpp>
#include <tarn/heap.hpp>

#if defined(__cpp_impl_coroutine) && __has_include(<coroutine>)
#include <coroutine>
#define TARN_HAS_TASK_PROMISE 1
#endif

namespace tarn {

// The current heap and the current arena of one task, for any scheduler. Call `enter` when the task
// starts to run on a thread, and `leave` before another thread can resume or end it. Scopes that
// the task opens in between go with it. The heap and the arena must outlive the task.
class task_scopes {
public:
    // Those that are current on this thread.
    task_scopes() noexcept : task_scopes(detail::heap_in_use(), current_arena()) {}
    explicit task_scopes(tarn_heap *own_heap, arena *own_arena = nullptr) noexcept
        : heap_(own_heap), arena_(own_arena) {}
    task_scopes(const task_scopes &) = delete;
    task_scopes &operator=(const task_scopes &) = delete;
    ~task_scopes() { leave(); }

    // Each does nothing the second time.
    void enter() noexcept {
        if (!entered_) exchange();
    }
    void leave() noexcept {
        if (entered_) exchange();
    }

private:
    // Inlined into a coroutine, it could use the address of the last thread's variable.
    [[gnu::noinline]] void exchange() noexcept {
        heap_ = tarn_heap_use(heap_);
        std::swap(arena_, detail::current_arena);
        entered_ = !entered_;
    }

    // The task's while it waits, and the thread's own while it runs.
    tarn_heap *heap_;
    arena *arena_;
    bool entered_ = false;
};

#ifdef TARN_HAS_TASK_PROMISE
namespace detail {

// What co_await would wait on. A reference is to its operand, which lasts as long as the wait.
template <class Awaitable>
decltype(auto) awaiter_of(Awaitable &&awaitable) {
    if constexpr (requires { std::forward<Awaitable>(awaitable).operator co_await(); })
        return std::forward<Awaitable>(awaitable).operator co_await();
    else if constexpr (requires { operator co_await(std::forward<Awaitable>(awaitable)); })
        return operator co_await(std::forward<Awaitable>(awaitable));
    else
        return static_cast<Awaitable &>(awaitable);
}

template <class Awaitable>
class scoped_awaiter {
public:
    scoped_awaiter(task_scopes &scopes, Awaitable &&awaitable)
        : scopes_(scopes), inner_(detail::awaiter_of(std::forward<Awaitable>(awaitable))) {}
    scoped_awaiter(const scoped_awaiter &) = delete;
    scoped_awaiter &operator=(const scoped_awaiter &) = delete;

    // If the coroutine is destroyed as it waits, or the wait throws, its scopes end inside the
    // task.
    ~scoped_awaiter() { scopes_.enter(); }

    bool await_ready() { return inner_.await_ready(); }

    // Another thread may end the coroutine before this returns, so nothing may be kept in its
    // frame.
    template <class Handle>
    [[gnu::noinline]] auto await_suspend(Handle coroutine) {
        scopes_.leave();
        return inner_.await_suspend(coroutine);
    }

    decltype(auto) await_resume() {
        scopes_.enter();
        return inner_.await_resume();
    }

private:
    task_scopes &scopes_;
    decltype(detail::awaiter_of(std::declval<Awaitable>())) inner_;
};

struct scoped_start : std::suspend_always {
    explicit scoped_start(task_scopes &task) noexcept : scopes(task) {}
    void await_resume() const noexcept { scopes.enter(); }
    task_scopes &scopes;
};

} // namespace detail

// A base for a coroutine's promise, with which scopes may be held across co_await. The coroutine
// starts with the scopes of its caller, as a function does.
class task_promise {
public:
    // A promise that has its own must call scopes.enter() as the body starts.
    detail::scoped_start initial_suspend() noexcept { return detail::scoped_start(scopes); }

    // A promise that has its own must call scopes.leave() in it.
    std::suspend_always final_suspend() noexcept {
        scopes.leave();
        return {};
    }

    // A promise's own await_transform or yield_value passes an awaitable that outlasts it to this.
    template <class Awaitable>
    detail::scoped_awaiter<Awaitable> await_transform(Awaitable &&awaitable) {
        return {scopes, std::forward<Awaitable>(awaitable)};
    }

protected:
    task_scopes scopes;
};
#endif

} // namespace tarn

#endif
