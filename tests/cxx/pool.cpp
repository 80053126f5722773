// tarn::object_pool.
#include "support.hpp"

#include <algorithm>

namespace {

static_assert(is_move_only<tarn::object_pool<int>>);
static_assert(sizeof(tarn::object_pool<int>) == sizeof(void *));

Ids sorted(Ids ids) {
    std::sort(ids.begin(), ids.end());
    return ids;
}

TEST(ObjectPool, ForwardsArgumentsAndFillsAggregates) {
    struct Entry {
        std::unique_ptr<int> owned;
        int &borrowed;
        std::size_t count;
    };
    int number = 1;
    tarn::object_pool<const Entry> entries;
    const Entry *entry = entries.create(std::make_unique<int>(7), number, 3);
    EXPECT_TRUE(*entry->owned == 7 && &entry->borrowed == &number && entry->count == 3);

    tarn::object_pool<std::vector<int>> vectors;
    EXPECT_EQ(*vectors.create(2, 5), Ids({5, 5}));
}

TEST(ObjectPool, DestroysEachObjectOnce) {
    {
        tarn::object_pool<Logged> pool;
        Logged *first = pool.create(1);
        pool.create(2);
        pool.create(3);
        pool.destroy(nullptr);
        pool.destroy(first);
        EXPECT_EQ(Logged::take(), Ids{1});
        EXPECT_TRUE(pool.size() == 2 && !pool.owns(first));
        pool.clear();
        EXPECT_EQ(sorted(Logged::take()), Ids({2, 3}));
        EXPECT_TRUE(pool.empty());
        pool.destroy(pool.create(4));
        pool.create(5);
    }
    EXPECT_EQ(Logged::take(), Ids({4, 5}));
}

TEST(ObjectPool, UniquePtrSurvivesAMoveOfThePool) {
    tarn::object_pool<Logged> first, second;
    auto held = first.make_unique(1);
    second.create(2);
    second = std::move(first);
    EXPECT_EQ(Logged::take(), Ids{2});
    held.reset();
    EXPECT_EQ(Logged::take(), Ids{1});
    EXPECT_TRUE(second.empty());
}

TEST(ObjectPool, ThrowingConstructorLosesNoSlot) {
    tarn::object_pool<Logged> pool;
    EXPECT_THROW(pool.create(-1), Failure);
    EXPECT_TRUE(pool.empty() && Logged::take().empty());
}

TEST(ObjectPool, Aligns) {
    tarn::object_pool<Wide> wide;
    tarn_pool_options options{};
    options.align = 64;
    tarn::object_pool<char> padded(options);
    for (int i = 0; i < 100; i++)
        ASSERT_TRUE(is_aligned(wide.create(), 256) && is_aligned(padded.create(), 64));
}

TEST(ObjectPool, RefusesBadOptions) {
    tarn_pool_options odd{}, hooked{};
    odd.align = 3;
    hooked.finalize = [](void *, void *) {};
    EXPECT_THROW(tarn::object_pool<long>{odd}, std::invalid_argument);
    EXPECT_THROW(tarn::object_pool<long>{hooked}, std::invalid_argument);
    EXPECT_THROW(tarn::object_pool<long>().reserve(SIZE_MAX), std::bad_alloc);
}

TEST(ObjectPool, ThrowsAtItsOwnLimitWithoutTheNewHandler) {
    tarn::object_pool<Wide> pool(limited<tarn_pool_options>());
    Handler handler(3);
    EXPECT_THROW(for (int i = 0; i < 1000; i++) pool.create(), std::bad_alloc);
    EXPECT_EQ(Handler::calls, 0);
}

TEST(ObjectPool, CallsTheNewHandlerUntilTheProcessHasRoomOrItGivesUp) {
    tarn::object_pool<std::array<char, ProcessLimit::bytes / 8>> pool;
    ProcessLimit limit;
    {
        Handler handler(3);
        EXPECT_THROW(for (int i = 0; i < 9; i++) pool.create(), std::bad_alloc);
        EXPECT_EQ(Handler::calls, 3);
    }
    Handler handler(5, [] { tarn_set_limit(Handler::calls == 2 ? 0 : ProcessLimit::bytes); });
    pool.create();
    EXPECT_EQ(Handler::calls, 2);
}

TEST(ObjectPool, StaysInABuffer) {
    static char buffer[TARN_POOL_BUFFER_SIZE(sizeof(long), 10)];
    tarn::object_pool<long> pool(buffer, sizeof buffer);
    EXPECT_THROW(for (int i = 0; i < 1000; i++) pool.create(), std::bad_alloc);
    EXPECT_GE(pool.size(), 10u);
}

struct Link {
    Logged logged;
    tarn::object_pool<Link>::unique_ptr next;
    explicit Link(int id) : logged(id) {}
};

TEST(ObjectPool, TeardownCopesWithOwnersInEitherOrderAndWithCycles) {
    {
        tarn::object_pool<Link> pool;
        Link *early = pool.create(1);
        early->next = pool.make_unique(2);
        auto owned = pool.make_unique(3);
        pool.create(4)->next = std::move(owned);
        auto ring = pool.make_unique(5);
        ring->next = pool.make_unique(6);
        Link &end = *ring->next;
        end.next = std::move(ring);
    }
    EXPECT_EQ(sorted(Logged::take()), Ids({1, 2, 3, 4, 5, 6}));
}

// Makes a child when it is constructed, or leaves one behind when it is destroyed.
struct Breeder {
    static inline int made, ended;
    tarn::object_pool<Breeder> &pool;
    Breeder *child;
    int heirs;

    Breeder(tarn::object_pool<Breeder> &pool, int depth, int heirs)
        : pool(pool), child(depth ? pool.create(pool, depth - 1, 0) : nullptr), heirs(heirs) {
        made++;
    }
    ~Breeder() {
        EXPECT_NO_THROW(if (heirs) pool.create(pool, 0, heirs - 1));
        pool.destroy(child);
        ended++;
    }
};

TEST(ObjectPool, ConstructorsAndDestructorsMayUseThePool) {
    {
        tarn::object_pool<Breeder> pool;
        pool.destroy(pool.create(pool, 500, 0));
        EXPECT_TRUE(pool.empty());
        for (int i = 0; i < 500; i++) pool.create(pool, i % 3 ? 0 : 2, i % 4);
    }
    EXPECT_EQ(Breeder::made, 501 + 500 + 167 * 2 + 125 * 6);
    EXPECT_EQ(Breeder::ended, Breeder::made);
}

TEST(ObjectPool, VisitorMayDestroyAndThrow) {
    tarn::object_pool<int> pool;
    for (int i = 0; i < 10000; i++) pool.create(i);
    pool.for_each([&](int &value) { pool.destroy(value < 100 ? nullptr : &value); });
    int sum = 0, visits = 0;
    std::as_const(pool).for_each([&](const int &value) { sum += value; });
    EXPECT_EQ(sum, 4950);
    auto throw_at_once = [&](int) {
        visits++;
        throw Failure();
    };
    EXPECT_THROW(pool.for_each(throw_at_once), Failure);
    EXPECT_EQ(visits, 1);
}

// Copying it throws on demand, and it knows its own address.
struct Survivor {
    static inline int copies_left, alive;
    const Survivor *self = this;
    std::size_t index;

    explicit Survivor(std::size_t index) : index(index) { alive++; }
    Survivor(const Survivor &other) : index(other.index) {
        if (copies_left-- == 0) throw Failure();
        alive++;
    }
    ~Survivor() { alive--; }
};

TEST(ObjectPool, CompactsByConstructionAndSurvivesExceptions) {
    tarn::object_pool<Survivor> pool;
    std::vector<Survivor *> table(100000);
    for (std::size_t i = 0; i < table.size(); i++) table[i] = pool.create(i);
    for (std::size_t i = 0; i < table.size(); i++)
        if (i % 100) pool.destroy(table[i]);
    std::size_t before = pool.stats().backing;
    auto mend = [&](Survivor *from, Survivor *to) {
        EXPECT_EQ(std::exchange(table[to->index], to), from);
    };
    auto mend_and_throw = [&](Survivor *from, Survivor *to) {
        mend(from, to);
        throw Failure();
    };
    bool scattered = before > 10 * 1000 * sizeof(Survivor); // a checker keeps no pages to gather
    if (!scattered) GTEST_SKIP();

    Survivor::copies_left = 10;
    EXPECT_THROW(pool.compact(mend), Failure);
    EXPECT_THROW(pool.compact(mend_and_throw), Failure);
    pool.compact(mend);
    EXPECT_LT(pool.stats().backing, before / 8);
    EXPECT_EQ(Survivor::alive, 1000);
    for (std::size_t i = 0; i < table.size(); i += 100)
        ASSERT_TRUE(pool.owns(table[i]) && table[i]->self == table[i] && table[i]->index == i);
}

TEST(Multipool, ReallocatesAtAnyAlignment) {
    tarn::multipool pool;
    for (std::size_t alignment : {1u, 16u, 64u}) {
        void *block = std::memcpy(pool.allocate(5, alignment), "tarn", 5);
        std::size_t old_size = 5;
        for (std::size_t size : {24u, 32u, 48u, 1000u, 4096u, 5u}) {
            block = pool.reallocate(block, std::exchange(old_size, size), size, alignment);
            EXPECT_STREQ(static_cast<char *>(block), "tarn");
            EXPECT_EQ(reinterpret_cast<std::uintptr_t>(block) % alignment, 0u);
        }
        pool.deallocate(block, old_size, alignment);
    }
    pool.trim();
    EXPECT_EQ(pool.stats().blocks, 0u);
}

} // namespace
