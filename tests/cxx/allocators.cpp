// The standard allocators and the memory resources.
#include "support.hpp"

#include <cstring>
#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <scoped_allocator>
#include <set>
#include <unordered_map>

namespace {

static_assert(std::is_empty_v<tarn::allocator<int>>);
static_assert(is_move_only<tarn::multipool> && is_move_only<tarn::heap> &&
              is_move_only<tarn::fixed_heap>);

// Returns how many objects there was room for.
template <class Allocator>
std::size_t fill_at_least(const Allocator &allocator, std::size_t wanted) {
    auto [objects, count] = allocator.allocate_at_least(wanted);
    EXPECT_GE(count, wanted);
    std::memset(objects, 1, count * sizeof *objects);
    allocator.deallocate(objects, count);
    allocator.deallocate(allocator.allocate_at_least(wanted).ptr, wanted);
    return count;
}

TEST(allocators, allocate_at_least_gives_all_that_may_be_used) {
    tarn::heap heap;
    tarn::multipool pool;
    tarn::arena arena;
    for (std::size_t wanted : {1U, 25U, 1000U, 100001U}) {
        std::size_t good = tarn_good_size(wanted * sizeof(int)) / sizeof(int);
        EXPECT_EQ(fill_at_least(tarn::allocator<int>(), wanted), good);
        EXPECT_GE(fill_at_least(tarn::heap_allocator<int>(heap), wanted), good);
        EXPECT_EQ(fill_at_least(tarn::multipool_allocator<int>(pool), wanted), wanted);
        EXPECT_EQ(fill_at_least(tarn::arena_allocator<int>(arena), wanted), wanted);
    }
}

template <class Allocator, class T>
using Rebound = typename std::allocator_traits<Allocator>::template rebind_alloc<T>;

template <class Container, class Allocator>
void copy_move_and_swap(std::initializer_list<typename Container::value_type> values,
                        const Allocator &here, const Allocator &there) {
    auto holds = [](const Container &container, const Container &model, const Allocator &where) {
        return container == model && container.get_allocator() == where;
    };
    Container original(here), copied(there), moved(there), empty(here), swapped(there);
    original = values;
    Container copy(original), taken(std::move(copy));
    EXPECT_TRUE(!original.empty() && holds(taken, original, here));
    copied = original;
    moved = std::move(taken);
    EXPECT_TRUE(holds(copied, original, there) && holds(moved, original, there));
    moved.swap(empty);
    EXPECT_TRUE(holds(empty, original, there) && holds(moved, swapped, here));
}

template <class A>
void try_every_container(const A &here, const A &there) {
    using Entries = Rebound<A, std::pair<const int, int>>;
    using Hashed = std::unordered_map<int, int, std::hash<int>, std::equal_to<>, Entries>;
    using String = std::basic_string<char, std::char_traits<char>, Rebound<A, char>>;
    copy_move_and_swap<std::vector<int, A>>({1, 2, 3}, here, there);
    copy_move_and_swap<std::vector<bool, Rebound<A, bool>>>({true, false}, here, there);
    copy_move_and_swap<std::deque<int, A>>({1, 2, 3}, here, there);
    copy_move_and_swap<std::list<int, A>>({1, 2, 3}, here, there);
    copy_move_and_swap<std::forward_list<int, A>>({1, 2, 3}, here, there);
    copy_move_and_swap<std::multiset<int, std::less<>, A>>({1, 1, 3}, here, there);
    copy_move_and_swap<std::map<int, int, std::less<>, Entries>>({{1, 2}, {3, 4}}, here, there);
    copy_move_and_swap<Hashed>({{1, 2}, {3, 4}}, here, there);
    copy_move_and_swap<String>({1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 2, 3, 4, 5, 6, 7, 8}, here, there);
}

TEST(Allocators, StatelessOneServesEveryContainer) {
    try_every_container<tarn::allocator<int>>({}, {});
}

// The other faces share this template.
TEST(Allocators, StatefulOneServesEveryContainer) {
    tarn::multipool here, there;
    try_every_container<tarn::multipool_allocator<int>>(here, there);
    EXPECT_TRUE(here.stats().peak && there.stats().peak);
    EXPECT_EQ(here.stats().blocks + there.stats().blocks, 0u);
}

TEST(Allocators, ACopyOutlivesItsArena) {
    using Text = std::basic_string<char, std::char_traits<char>, tarn::arena_allocator<char>>;
    using Texts = std::vector<Text, tarn::arena_allocator<Text>>;
    std::map<int, Texts> kept;
    {
        tarn::arena request;
        Texts texts(request);
        texts.emplace_back(long_text);
        std::size_t used = request.stats().used;
        kept.emplace(1, texts);
        EXPECT_EQ(request.stats().used, used);
        EXPECT_EQ(request.make<Texts>(texts)->at(0).get_allocator().get(), request.get());
    }
    Text &text = kept.at(1).at(0);
    EXPECT_EQ(text.get_allocator().get(), nullptr);
    EXPECT_EQ(std::pmr::polymorphic_allocator<char>(text.get_allocator()).resource(),
              tarn::general_resource());
    EXPECT_EQ(text.append(1000, '.').find(long_text), 0u);
}

TEST(Allocators, ReachNestedContainersWithOrWithoutAnAdaptor) {
    using Inner = std::vector<int, tarn::multipool_allocator<int>>;
    using Outer = tarn::multipool_allocator<Inner>;
    tarn::multipool pool, other;
    std::list<Inner, Outer> plain(pool);
    std::list<Inner, std::scoped_allocator_adaptor<Outer>> adapted(Outer{pool});
    EXPECT_EQ(plain.emplace_back(Inner({1, 2}, other)).get_allocator().get(), pool.get());
    EXPECT_EQ(adapted.emplace_back(2, 7).get_allocator().get(), pool.get());
    EXPECT_TRUE(pool.stats().blocks == 4 && other.stats().blocks == 0);
}

template <class Allocator>
void try_corners(Allocator allocator) {
    EXPECT_TRUE(is_aligned(std::allocate_shared<Wide>(allocator).get(), 256));
    allocator.deallocate(allocator.allocate(0), 0);
    EXPECT_THROW((void)allocator.allocate(SIZE_MAX / sizeof(Wide) + 2), std::bad_array_new_length);
    Handler handler(2);
    EXPECT_THROW((void)allocator.allocate(impossible / sizeof(Wide)), std::bad_alloc);
    EXPECT_EQ(Handler::calls, (std::is_same_v<Allocator, tarn::allocator<Wide>> ? 2 : 0));
}

void try_resource(std::pmr::memory_resource &resource) {
    for (std::size_t alignment = 1; alignment <= 8192; alignment *= 2) {
        for (std::size_t size : {0u, 1u, 24u, 48u, 129u, 70000u}) {
            void *blocks[] = {resource.allocate(size, alignment),
                              resource.allocate(size, alignment)};
            ASSERT_TRUE(is_aligned(blocks[0], alignment) && is_aligned(blocks[1], alignment) &&
                        blocks[0] != blocks[1]);
            for (void *block : blocks)
                resource.deallocate(std::memset(block, 1, size), size, alignment);
        }
    }
    EXPECT_THROW((void)resource.allocate(impossible), std::bad_alloc);
    EXPECT_TRUE(resource == resource && resource != *std::pmr::new_delete_resource());
}

template <class Owner>
void try_face(Owner &owner) {
    using Handle = std::remove_pointer_t<decltype(owner.get())>;
    try_corners(tarn::basic_allocator<Wide, Handle>(owner));
    tarn::basic_resource<Handle> resource(owner), same(owner.get());
    try_resource(resource);
    EXPECT_TRUE(resource == same);

    std::size_t before = owner.stats().used;
    std::vector<int, tarn::basic_allocator<int, Handle>> numbers(1000, 7, owner);
    EXPECT_GE(owner.stats().used, before + 1000 * sizeof(int));
}

TEST(Faces, General) {
    try_corners(tarn::allocator<Wide>());
    try_resource(*tarn::general_resource());
}

TEST(Faces, Pool) {
    tarn::pool_resource resource(24);
    try_resource(resource);
    std::pmr::list<int> numbers({1, 2, 3}, &resource);
    EXPECT_EQ(resource.stats().live, 3u);
    EXPECT_THROW(tarn::pool_resource{0}, std::invalid_argument);
}

TEST(Faces, Multipool) {
    tarn::multipool pool;
    try_face(pool);
    EXPECT_EQ(pool.stats().blocks, 0u);
}

TEST(Faces, Arena) {
    tarn::arena task;
    try_face(task);
}

TEST(Faces, Heap) {
    tarn::heap heap;
    try_face(heap);
    EXPECT_EQ(heap.stats().blocks, 0u);
}

TEST(Faces, Fixed) {
    static char buffer[256 << 10];
    tarn::fixed_heap heap(buffer, sizeof buffer);
    try_face(heap);
    EXPECT_EQ(heap.stats().blocks, 0u);
    EXPECT_THROW(tarn::fixed_heap(buffer, 8), std::invalid_argument);
}

TEST(HeapScope, NestsAndLeavesEscapedBlocksValid) {
    using Numbers = std::vector<int, tarn::allocator<int>>;
    Numbers escaped;
    {
        tarn::heap task(limited<tarn_heap_options>());
        tarn::heap_scope scope(task);
        {
            tarn::heap_scope outside(nullptr);
            EXPECT_NO_THROW(Numbers{}.resize(small_limit));
        }
        EXPECT_THROW(Numbers{}.resize(small_limit), std::bad_alloc);
        escaped.assign(100, 7);
        EXPECT_EQ(task.stats().blocks, 1u);
    }
    EXPECT_TRUE(Numbers(100, 7) == escaped);
}

} // namespace
