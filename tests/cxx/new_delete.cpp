// The replacement of the global new and delete, in a static link.
#include "support.hpp"

#include <tarn/new_delete.hpp>

namespace {

constexpr std::align_val_t wide{4096};
using std::nothrow;

TEST(NewDelete, EveryFormIsTarnsAndMallocIsNot) {
    tarn::heap heap;
    void *plain[6], *aligned[6], *from_malloc;
    {
        tarn::heap_scope scope(heap);
        for (int i = 0; i < 3; i++) {
            plain[i] = i ? operator new(0) : operator new(0, nothrow);
            plain[3 + i] = i ? operator new[](9) : operator new[](9, nothrow);
            aligned[i] = i ? operator new(9, wide) : operator new(9, wide, nothrow);
            aligned[3 + i] = i ? operator new[](9, wide) : operator new[](9, wide, nothrow);
        }
        from_malloc = std::malloc(9);
    }
    EXPECT_EQ(heap.stats().blocks, 12u);
    for (void *block : aligned) EXPECT_TRUE(is_aligned(block, 4096));

    std::free(from_malloc);
    operator delete(plain[0], nothrow);
    operator delete(plain[1]);
    operator delete (plain[2], std::size_t{0});
    operator delete[](plain[3], nothrow);
    operator delete[](plain[4]);
    operator delete[](plain[5], 9);
    operator delete(aligned[0], wide, nothrow);
    operator delete(aligned[1], wide);
    operator delete(aligned[2], 9, wide);
    operator delete[](aligned[3], wide, nothrow);
    operator delete[](aligned[4], wide);
    operator delete[](aligned[5], 9, wide);
    operator delete(nullptr, 9);
    EXPECT_EQ(heap.stats().blocks, 0u);
}

TEST(NewDelete, FailsAsTheStandardSays) {
    Handler handler(3);
    EXPECT_EQ(operator new(impossible, nothrow), nullptr);
    EXPECT_EQ(Handler::calls, 3);
    EXPECT_THROW(operator delete(operator new(impossible)), std::bad_alloc);
    EXPECT_THROW(operator delete[](operator new[](impossible, wide), wide), std::bad_alloc);

    Handler throwing(9, [] { throw Failure(); });
    EXPECT_THROW(operator delete(operator new(impossible)), Failure);
    EXPECT_EQ(operator new[](impossible, wide, nothrow), nullptr);
}

TEST(NewDelete, SucceedsOnceTheHandlerMakesRoom) {
    ProcessLimit limit;
    auto reserve = std::make_unique<char[]>(ProcessLimit::bytes * 3 / 4);
    Handler handler(9, [&] { reserve.reset(); });
    operator delete(operator new(ProcessLimit::bytes * 3 / 4));
    EXPECT_EQ(Handler::calls, 1);
}

} // namespace
