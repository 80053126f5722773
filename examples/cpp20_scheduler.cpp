// Coroutines that move between threads, each with a limited heap of its own.
#include <tarn/new_delete.hpp>
#include <tarn/tarn.hpp>

#include <atomic>
#include <condition_variable>
#include <coroutine>
#include <cstdio>
#include <deque>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

// Runs each coroutine on whichever of its threads is free, until none is left.
class Scheduler {
public:
    void post(std::coroutine_handle<> coroutine) {
        std::lock_guard lock(mutex_);
        ready_.push_back(coroutine);
        changed_.notify_one();
    }

    auto yield() {
        struct Awaiter : std::suspend_always {
            Scheduler *scheduler;
            void await_suspend(std::coroutine_handle<> coroutine) { scheduler->post(coroutine); }
        };
        return Awaiter{{}, this};
    }

    void run(int thread_count) {
        std::vector<std::jthread> threads;
        while (thread_count--) threads.emplace_back([this] { work(); });
    }

private:
    void work() {
        std::unique_lock lock(mutex_);
        for (;;) {
            changed_.wait(lock, [this] { return !ready_.empty() || !running_; });
            if (ready_.empty()) break;
            std::coroutine_handle<> next = ready_.front();
            ready_.pop_front();
            running_++;
            lock.unlock();
            next.resume();
            lock.lock();
            running_--;
        }
        changed_.notify_all();
    }

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<std::coroutine_handle<>> ready_;
    int running_ = 0;
};

struct Task {
    struct promise_type : tarn::task_promise, tarn::pooled<promise_type> {
        Task get_return_object() {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_never final_suspend() noexcept {
            scopes.leave();
            return {};
        }
        void return_void() {}
        void unhandled_exception() { std::terminate(); }
    };
    std::coroutine_handle<> coroutine;
};

static Scheduler scheduler;
static std::atomic<int> served, refused;

static Task serve(std::size_t line_size) {
    tarn_heap_options options{};
    options.limit = 1 << 20;
    tarn::heap memory(options);
    try {
        tarn::heap_scope scope(memory);
        std::vector<std::string> lines;
        for (int i = 0; i < 20; i++) {
            lines.emplace_back(line_size, 'x');
            co_await scheduler.yield(); // goes on, in its own heap, on any thread
        }
        served++;
    } catch (const std::bad_alloc &) {
        refused++;
    }
}

int main() {
    for (int i = 0; i < 100; i++) scheduler.post(serve(i % 10 ? 100 : 100000).coroutine);
    scheduler.run(4);
    std::printf("%d served, %d over their limit\n", served.load(), refused.load());
    return served != 90 || refused != 10;
}
