// The base classes tarn::pooled and tarn::arena_object.
#include "support.hpp"

#include <thread>

namespace {

// The same family of classes on either base. `fail` makes the next constructor throw.
bool fail;

template <template <class> class Base>
struct Family {
    struct Root : Base<Root> {
        Logged logged{std::exchange(fail, false) ? -1 : 1};
        virtual ~Root() = default;
    };
    struct Same : Root {};
    struct Larger : Root {
        char bytes[1000] = {};
    };
    struct alignas(128) Aligned : Root {};
    struct Mixin {
        long number = 0;
        virtual ~Mixin() = default;
    };
    struct Both : Mixin, Root {};
    struct Virtual : virtual Root {};
    struct alignas(64) WideRoot : Base<WideRoot> {
        Logged logged{std::exchange(fail, false) ? -1 : 1};
    };
    struct alignas(64) WideLarger : WideRoot {
        char bytes[64] = {};
    };

    template <class T, class Through>
    static void try_forms() {
        auto check = [](T *object) {
            EXPECT_TRUE(object && is_aligned(object, alignof(T)));
            return object;
        };
        auto throws = [](auto make) {
            fail = true;
            EXPECT_THROW(make(), Failure);
        };
        delete static_cast<Through *>(check(new T));
        delete static_cast<Through *>(check(new (std::nothrow) T));
        delete[] check(new T[2]);
        delete[] check(new (std::nothrow) T[2]);
        alignas(T) unsigned char room[sizeof(T)];
        check(new (room) T)->~T();
        throws([] { return new T; });
        throws([] { return new (std::nothrow) T; });
        throws([] { return new T[2]; });
        throws([] { return new (std::nothrow) T[2]; });
        throws([&] { return new (room) T; });
        EXPECT_EQ(Logged::take().size(), 7u);
    }

    static void try_all() {
        try_forms<Same, Root>();
        try_forms<Larger, Root>();
        try_forms<Aligned, Root>();
        try_forms<Both, Mixin>();
        try_forms<Virtual, Root>();
        try_forms<WideRoot, WideRoot>();
        try_forms<WideLarger, WideLarger>();
    }
};

template <class T>
using Pooled = tarn::pooled<T>;
template <class>
using InArena = tarn::arena_object;

template <class T>
std::size_t live() {
    return tarn_pool_get_stats(T::class_pool()).live;
}

TEST(Pooled, EveryFormOfNewGivesItsBlockBack) {
    using F = Family<Pooled>;
    Logged::ended.reserve(8);
    tarn::heap general; // counts what does not come from a pool
    {
        tarn::heap_scope scope(general);
        F::try_all();
    }
    EXPECT_EQ(live<F::Root>() + live<F::WideRoot>() + general.stats().blocks, 0u);
}

TEST(Heap, ChangesItsLimitAndKnowsItsBlocks) {
    tarn::heap heap, other;
    tarn::heap_allocator<char> allocator(heap);
    EXPECT_EQ(heap.set_limit(1 << 16), 0u);
    EXPECT_THROW((void)allocator.allocate(1 << 17), std::bad_alloc);
    heap.on_limit(
        [](std::size_t, void *full) { return static_cast<tarn::heap *>(full)->set_limit(0) != 0; },
        &heap);
    char *block = allocator.allocate(1 << 17);
    EXPECT_TRUE(heap.owns(block));
    EXPECT_FALSE(other.owns(block));
    allocator.deallocate(block, 1 << 17);
}

TEST(Pooled, UsesThePoolForWhatFits) {
    struct Small : tarn::pooled<Small, tarn::threads::one> {
        char bytes[64];
    };
    struct alignas(16) Stricter : Small {};
    struct alignas(64) Strictest : Small {};
    static_assert(sizeof(Small) == 64 && sizeof(Strictest) == 64);
    auto small = std::make_unique<Small>();
    auto stricter = std::make_unique<Stricter>();
    auto strictest = std::make_unique<Strictest>();
    EXPECT_TRUE(is_aligned(stricter.get(), 16) && is_aligned(strictest.get(), 64));
    EXPECT_EQ(live<Small>(), 2u);
}

TEST(Pooled, DeleteIsToldTheSizeOfAnOverAlignedObject) {
    struct alignas(64) Wide : tarn::pooled<Wide> {};
    void (*sized)(void *, std::size_t, std::align_val_t) = Wide::operator delete;
    sized(new Wide, sizeof(Wide), std::align_val_t(alignof(Wide)));
    EXPECT_EQ(live<Wide>(), 0u);
}

struct Message : tarn::pooled<Message> {
    long number = 0;
};

// Constructed before the pool is, so it is destroyed after anything that the first new sets up.
std::unique_ptr<Message> kept_to_the_end;

TEST(Pooled, ServesAllThreadsAndStaticObjects) {
    std::vector<Message *> made[4];
    auto on_each_thread = [&](auto work) {
        std::thread threads[4];
        for (long i = 0; i < 4; i++) threads[i] = std::thread(work, i);
        for (std::thread &thread : threads) thread.join();
    };
    on_each_thread([&](long me) {
        for (int i = 0; i < 5000; i++) made[me].emplace_back(new Message)->number = me;
    });
    EXPECT_EQ(live<Message>(), 20000u);
    on_each_thread([&](long me) {
        for (Message *message : made[3 - me]) {
            ASSERT_EQ(message->number, 3 - me);
            delete message;
        }
    });
    EXPECT_EQ(live<Message>(), 0u);
    kept_to_the_end = std::make_unique<Message>();
}

TEST(ArenaObject, EveryFormOfNewWorksAndGivesItsBlockBack) {
    tarn::arena task;
    tarn::arena_scope scope(task);
    Family<InArena>::try_all();
    EXPECT_LT(task.stats().used, sizeof(Family<InArena>::Larger));
}

struct Token : tarn::arena_object {
    char bytes[32];
};

TEST(ArenaObject, FollowsTheScopesOfItsThread) {
    tarn::arena outer, inner;
    {
        tarn::arena_scope first(outer);
        Token *token = new Token;
        {
            tarn::arena_scope second(inner);
            EXPECT_NE(new Token, new (outer) Token);
            delete token;
            std::thread([] { EXPECT_EQ(tarn::current_arena(), nullptr); }).join();
        }
        EXPECT_EQ(tarn::current_arena(), &outer);
    }
    EXPECT_TRUE(outer.stats().used == 64 && inner.stats().used == 32);
    EXPECT_THROW(new Token, tarn::no_current_arena);
    EXPECT_EQ(new (std::nothrow) Token, nullptr);
}

TEST(ArenaObject, NothrowFormCallsTheHandlerAndSwallowsWhatItThrows) {
    tarn::arena task;
    tarn::arena_scope scope(task);
    ProcessLimit limit;
    Handler handler(9, [] {
        if (Handler::calls == 2) throw std::bad_alloc();
    });
    EXPECT_EQ(new (std::nothrow) Token[ProcessLimit::bytes / 8], nullptr);
    EXPECT_EQ(Handler::calls, 2);
}

} // namespace
