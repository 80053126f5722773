// tarn::arena, its scopes, and new (arena).
#include "support.hpp"

#include <map>
#include <thread>

namespace {

static_assert(is_move_only<tarn::arena>);

using String = std::basic_string<char, std::char_traits<char>, tarn::arena_allocator<char>>;

TEST(Arena, DestroysNewestFirstAndOnce) {
    struct Outer : Logged {
        explicit Outer(tarn::arena &task) : Logged(3) { task.make<Logged>(2); }
    };
    {
        tarn::arena task;
        task.make<Logged>(1);
        task.make<const Outer>(task);
        task.reset();
        EXPECT_EQ(Logged::take(), Ids({3, 2, 1}));
        task.make<Logged>(4);
        tarn::arena moved = std::move(task);
        EXPECT_TRUE(Logged::ended.empty());
    }
    EXPECT_EQ(Logged::take(), Ids{4});
}

TEST(Arena, DestructorsMayMakeObjects) {
    struct Heir {
        tarn::arena &task;
        ~Heir() { EXPECT_NO_THROW(task.make<Logged>(1)); }
    };
    {
        tarn::arena task;
        task.make<Heir>(task);
    }
    EXPECT_EQ(Logged::take(), Ids{1});
}

TEST(Arena, CancelsADestructor) {
    {
        tarn::arena task;
        task.make<Logged>(1);
        Logged *early = task.make<Logged>(2);
        EXPECT_TRUE(task.cancel(early));
        EXPECT_FALSE(task.cancel(early));
        early->~Logged();
    }
    EXPECT_EQ(Logged::take(), Ids({2, 1}));
}

TEST(Arena, ThreadsShareOne) {
    tarn_arena_options options{};
    options.shared = true;
    auto counted = std::make_shared<int>();
    tarn::arena table(options);
    auto write = [&] {
        String text(table.local());
        for (int i = 0; i < 1000; i++) {
            table.make<std::shared_ptr<int>>(counted);
            text += *new (table) char('x');
        }
        EXPECT_EQ(text, String(1000, 'x', table));
    };
    std::thread other(write);
    write();
    other.join();
    EXPECT_EQ(counted.use_count(), 2001);
    table.reset();
    EXPECT_EQ(counted.use_count(), 1);
}

TEST(Arena, RecordsNothingForTrivialDestructors) {
    tarn::arena task;
    EXPECT_EQ(*task.make<long>(7), 7);
    EXPECT_EQ(task.make_array<long>(9)[8], 0);
    EXPECT_EQ(task.stats().used, 10 * sizeof(long));
}

struct Numbered : Logged {
    explicit Numbered(int *next) : Logged((*next)++ == 3 ? -1 : *next) {}
};

TEST(Arena, ArraysEndLastToFirstAlsoWhenAnElementThrows) {
    tarn::arena task;
    int next = 0;
    EXPECT_THROW(task.make_array<Numbered>(6, &next), Failure);
    EXPECT_EQ(Logged::take(), Ids({3, 2, 1}));
    EXPECT_EQ(task.make_array<Numbered>(2, &next)[1].id, 6);
    EXPECT_NE(task.make_array<Numbered>(0, &next), nullptr);
    task.reset();
    EXPECT_EQ(Logged::take(), Ids({6, 5}));
    EXPECT_THROW(task.make_array<long>(SIZE_MAX / sizeof(long) + 2), std::bad_array_new_length);
}

struct alignas(64) WideThrower : Logged {
    WideThrower() : Logged(-1) {}
};

TEST(Arena, ThrowingConstructorsLoseNothing) {
    tarn::arena task(limited<tarn_arena_options>(16 << 10));
    for (int i = 0; i < 1500; i++) {
        ASSERT_THROW(task.make<Logged>(-1), Failure);
        ASSERT_THROW(task.make<WideThrower>(), Failure);
        ASSERT_THROW(new (task) Logged(-1), Failure);
        ASSERT_THROW(new (task) WideThrower[2], Failure);
    }
    task.reset();
    EXPECT_TRUE(Logged::take().empty());
}

TEST(Arena, NoObjectIsConstructedWithoutItsDestructor) {
    tarn::arena task(limited<tarn_arena_options>());
    Handler handler(2);
    std::size_t made = 0;
    EXPECT_THROW(for (; made < small_limit; made++) task.make<Logged>(1), std::bad_alloc);
    EXPECT_EQ(Handler::calls, 0);
    EXPECT_TRUE(Logged::ended.empty());
    task.reset();
    EXPECT_EQ(Logged::take().size(), made);
}

TEST(Arena, Aligns) {
    tarn::arena task;
    for (int i = 0; i < 100; i++) {
        task.make<char>();
        ASSERT_TRUE(is_aligned(task.make<double>(), alignof(double)));
        ASSERT_TRUE(is_aligned(task.make<Wide>(), 256) &&
                    is_aligned(task.make_array<Wide>(2), 256));
        ASSERT_TRUE(is_aligned(new (task) Wide, 256) && is_aligned(new (task) Wide[2], 256));
    }
}

TEST(Arena, MarkScopesNestAndChildrenEndFirst) {
    tarn::arena task;
    task.make_child().make<Logged>(1);
    task.make<Logged>(2);
    {
        tarn::mark_scope outer(task);
        task.make<Logged>(3);
        {
            tarn::mark_scope inner(task);
            task.make_child().make<Logged>(4);
        }
        EXPECT_EQ(Logged::take(), Ids{4});
    }
    EXPECT_EQ(Logged::take(), Ids{3});
    task.reset();
    EXPECT_EQ(Logged::take(), Ids({1, 2}));
}

struct Leading {
    using allocator_type = std::pmr::polymorphic_allocator<std::byte>;
    std::pmr::string text;
    Leading(std::allocator_arg_t, const allocator_type &allocator, const char *text)
        : text(text, allocator) {}
};

TEST(Arena, PassesItselfToAllocatorAwareTypes) {
    tarn::arena task;
    auto here = [&](const auto &text) {
        return text == long_text &&
               std::pmr::polymorphic_allocator<char>(text.get_allocator()).resource() ==
                   task.resource();
    };
    EXPECT_TRUE(here(*task.make<String>(long_text)));
    EXPECT_TRUE(here(*task.make<const std::pmr::string>(long_text)));
    EXPECT_TRUE(here(task.make<Leading>(long_text)->text));
    EXPECT_TRUE(here(task.make_array<String>(2, long_text)[1]));
    EXPECT_TRUE(here(std::get<1>(*task.make<std::tuple<int, std::pmr::string>>(1, long_text))));

    using Pair = std::pair<const String, std::pmr::string>;
    Pair *pair = task.make<Pair>(long_text, long_text);
    EXPECT_TRUE(here(pair->first) && here(pair->second));
    EXPECT_TRUE(here(task.make<Pair>(*pair)->second));
    EXPECT_TRUE(here(task.make<Pair>()->second = long_text));
    EXPECT_TRUE(here(task.make<std::pair<int, Pair>>(1, std::pair("", long_text))->second.second));

    using Entry = std::pair<const int, std::pmr::vector<std::pmr::string>>;
    using Map = std::map<int, Entry::second_type, std::less<>, tarn::arena_allocator<Entry>>;
    EXPECT_TRUE(here((*task.make<Map>())[1].emplace_back(long_text)));

    std::pmr::memory_resource *chosen = tarn::general_resource();
    EXPECT_EQ(task.make<std::pmr::string>(long_text, chosen)->get_allocator().resource(), chosen);
}

TEST(Arena, ResourceOutlastsResetsAndMoves) {
    tarn::arena task;
    std::pmr::memory_resource *resource = task.resource();
    task.reset();
    tarn::arena moved = std::move(task);
    EXPECT_NE(resource->allocate(160), nullptr);
    EXPECT_EQ(moved.stats().used, 160u);
    EXPECT_TRUE(moved.resource() == resource && *resource == tarn::arena_resource(moved));
}

} // namespace
