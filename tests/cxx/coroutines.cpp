// Coroutines whose frames come from Tarn, and whose scopes go with them. Built by gcc and by clang,
// without a test library, which would take most of the time.
#include <tarn/tarn.hpp>

#include <coroutine>
#include <thread>

#define REQUIRE(ok) ((ok) ? void() : (std::printf("line %d: %s\n", __LINE__, #ok), std::exit(1)))

namespace {

// Keeps the compiler from shrinking a frame, or moving it to the caller's stack.
void *volatile escaped;

template <class Promise>
struct Task {
    using promise_type = Promise;
    std::coroutine_handle<> handle;

    explicit Task(Promise &promise)
        : handle(std::coroutine_handle<Promise>::from_promise(promise)) {}
    Task(Task &&other) noexcept : handle(std::exchange(other.handle, {})) {}
    ~Task() {
        escaped = handle.address();
        if (handle) std::coroutine_handle<>::from_address(escaped).destroy();
    }
};

#define PROMISE(Name, ...)                                                                         \
    struct Name : __VA_ARGS__ {                                                                    \
        Task<Name> get_return_object() { return Task<Name>(*this); }                               \
        std::suspend_always initial_suspend() noexcept { return {}; }                              \
        std::suspend_always final_suspend() noexcept { return {}; }                                \
        void return_void() {}                                                                      \
        void unhandled_exception() { std::terminate(); }                                           \
    }

struct EmptyBase : tarn::pooled<EmptyBase> {};
struct Job : tarn::pooled<Job> {
    virtual ~Job() = default;
};
PROMISE(Pooled, tarn::pooled<Pooled>);
PROMISE(PooledOnOneThread, tarn::pooled<PooledOnOneThread, tarn::threads::one>);
PROMISE(PooledByBase, EmptyBase);
PROMISE(PolymorphicPromise, Job);
PROMISE(InArena, tarn::arena_object);

struct Connection {
    char bytes[512] = {};

    template <class Promise>
    Task<Promise> member() {
        bytes[0]++;
        co_return;
    }
};

template <class Promise, class Argument>
Task<Promise> serve(Argument argument) {
    ++*static_cast<char *>(static_cast<void *>(argument));
    co_return;
}

template <class Promise>
void no_frame_is_built_on_an_argument() {
    Connection connection;
    auto lambda = [&connection]() -> Task<Promise> {
        connection.bytes[0]++;
        co_return;
    };
    Task<Promise> tasks[] = {serve<Promise, Connection *>(&connection),
                             serve<Promise, void *>(&connection),
                             serve<Promise, Connection *&&>(&connection),
                             serve<Promise, char(&)[512]>(connection.bytes),
                             connection.member<Promise>(),
                             lambda()};
    REQUIRE(std::count(connection.bytes, connection.bytes + 512, 0) == 512);
    tasks[0].handle(), tasks[1].handle(), tasks[3].handle(), tasks[4].handle(), tasks[5].handle();
    REQUIRE(connection.bytes[0] == 5);
}

template <long Size>
Task<Pooled> with_buffer() {
    char buffer[std::size_t{Size}] = {};
    escaped = buffer;
    co_await std::suspend_always();
    REQUIRE(std::count(buffer, buffer + Size, 0) == Size);
}

void frames_come_from_pools() {
    tarn::heap general;
    tarn::heap_scope scope(general);
    {
        Task<Pooled> tasks[] = {with_buffer<100>(), with_buffer<100>(), with_buffer<1000>(),
                                with_buffer<16000>(), with_buffer<17000>()};
        for (Task<Pooled> &task : tasks) task.handle();
        for (Task<Pooled> &task : tasks) task.handle();
        REQUIRE(tarn_pool_get_stats(Pooled::class_pool()).live == 2);
        REQUIRE(general.stats().blocks == 1);
    }
    REQUIRE(tarn_pool_get_stats(Pooled::class_pool()).live + general.stats().blocks == 0);
}

void frames_come_from_the_arena() {
    tarn::arena request;
    tarn::arena_scope scope(request);
    Connection connection;
    Task<InArena> task = serve<InArena>(&connection);
    REQUIRE(request.stats().used > 0);
    no_frame_is_built_on_an_argument<InArena>();
}

void placement_still_works() {
    struct Node : tarn::pooled<Node> {
        long number = 0;
    };
    struct Token : tarn::arena_object {};
    alignas(Node) unsigned char room[sizeof(Job) + sizeof(Node)];
    void *place = room;
    REQUIRE(new (room) Node == place &&new (place) Node == place);
    REQUIRE(new (&room) Token == place && ::new (place) Token == place);
    REQUIRE(new (&room) Job == place);
}

struct Scoped : tarn::task_promise {
    Task<Scoped> get_return_object() { return Task<Scoped>(*this); }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
};

bool uses(tarn_heap *heap, tarn::arena *arena) {
    tarn_heap *current = tarn_heap_use(nullptr);
    tarn_heap_use(current);
    return current == heap && tarn::current_arena() == arena;
}

// Has a thread with scopes of its own do something, after which it still has them.
template <class Action>
void on_another_thread(Action action) {
    std::thread([&] {
        tarn::heap heap;
        tarn::arena arena;
        tarn::heap_scope heap_scope(heap);
        tarn::arena_scope arena_scope(arena);
        action();
        REQUIRE(uses(heap.get(), &arena));
    }).join();
}

struct Declines : std::suspend_always {
    bool await_suspend(std::coroutine_handle<>) { return false; }
    int await_resume() { return 7; }
};
struct Throws : std::suspend_always {
    void await_suspend(std::coroutine_handle<>) { throw 1; }
};
struct HasOperator {
    std::suspend_always operator co_await() && { return {}; }
};
struct HasFreeOperator {};
std::suspend_always operator co_await(HasFreeOperator) { return {}; }

Task<Scoped> hold_scopes(tarn_heap *inherited) {
    REQUIRE(uses(inherited, nullptr));
    {
        tarn::heap heap;
        tarn::arena arena;
        tarn::heap_scope heap_scope(heap);
        tarn::arena_scope arena_scope(arena);
        co_await HasOperator();
        REQUIRE(uses(heap.get(), &arena));
        co_await HasFreeOperator();
        int result = co_await Declines();
        REQUIRE(result == 7 && uses(heap.get(), &arena));
        try {
            co_await Throws();
        } catch (int) {
            REQUIRE(uses(heap.get(), &arena));
        }
        std::suspend_always named;
        co_await named;
    }
    REQUIRE(uses(inherited, nullptr));
}

// After each number of steps, the coroutine is destroyed by yet another thread.
void scopes_go_with_the_coroutine() {
    for (int steps = 0; steps <= 4; steps++) {
        tarn::heap callers;
        Task<Scoped> task = (tarn::heap_scope(callers), hold_scopes(callers.get()));
        for (int step = 0; step < steps; step++) on_another_thread([&] { task.handle(); });
        REQUIRE(task.handle.done() == (steps == 4) && uses(nullptr, nullptr));
        on_another_thread([&] { Task<Scoped> ended = std::move(task); });
    }
}

void scopes_serve_any_scheduler() {
    tarn::heap heap;
    tarn::task_scopes scopes(heap.get());
    for (int step = 0; step < 2; step++)
        on_another_thread([&] {
            scopes.enter();
            REQUIRE(uses(heap.get(), nullptr) && tarn_malloc(10));
            scopes.leave();
        });
    REQUIRE(heap.stats().blocks == 2);
    heap.clear();
}

} // namespace

int main() {
    frames_come_from_pools();
    frames_come_from_the_arena();
    no_frame_is_built_on_an_argument<Pooled>();
    no_frame_is_built_on_an_argument<PooledOnOneThread>();
    no_frame_is_built_on_an_argument<PooledByBase>();
    no_frame_is_built_on_an_argument<PolymorphicPromise>();
    placement_still_works();
    scopes_go_with_the_coroutine();
    scopes_serve_any_scheduler();
}
