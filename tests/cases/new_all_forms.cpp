/* All eight forms of operator new give distinct, aligned blocks, at size 0 too, and all twelve
   forms of delete accept null and really free. A request too large throws, in a program that never
   names the new-handler. */
#include "case.h"

#include <new>

using std::nothrow;

static void *distinct(void *block, size_t size, size_t alignment) {
    static void *held = operator new(0);
    REQUIRE(block && block != held && (uintptr_t)block % alignment == 0);
    return memset(block, FILL, size);
}

static void pair_all(size_t size, size_t alignment, bool null) {
    const std::align_val_t wide{alignment};
    const size_t plain = __STDCPP_DEFAULT_NEW_ALIGNMENT__;
#define NEW(call, alignment) (null ? nullptr : distinct(call, size, alignment))
    operator delete(NEW(operator new(size), plain));
    operator delete(NEW(operator new(size), plain), size);
    operator delete(NEW(operator new(size, nothrow), plain), nothrow);
    operator delete[](NEW(operator new[](size), plain));
    operator delete[](NEW(operator new[](size), plain), size);
    operator delete[](NEW(operator new[](size, nothrow), plain), nothrow);
    operator delete(NEW(operator new(size, wide), alignment), wide);
    operator delete(NEW(operator new(size, wide), alignment), size, wide);
    operator delete(NEW(operator new(size, wide, nothrow), alignment), wide, nothrow);
    operator delete[](NEW(operator new[](size, wide), alignment), wide);
    operator delete[](NEW(operator new[](size, wide), alignment), size, wide);
    operator delete[](NEW(operator new[](size, wide, nothrow), alignment), wide, nothrow);
}

int main() {
    pair_all(8, 64, true);
    for (size_t alignment = 1; alignment <= MIB; alignment *= 4)
        for (size_t size = 0; size < MIB; size = size * 7 + 3) pair_all(size, alignment, false);
    double base = rss_mib();
    for (int i = 0; i < 8192; i++) pair_all(4096, 64, false);
    CHECK(rss_mib() - base < 16);

    volatile size_t too_large = PTRDIFF_MAX;
    bool threw = false;
    try {
        operator delete(operator new(too_large));
    } catch (...) {
        threw = true;
    }
    CHECK(threw);
    return verdict();
}
