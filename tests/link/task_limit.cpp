/* A new that passes the limit of the heap in use throws, and leaves the process's new-handler
   alone. The process's own limit still calls it. */
#include "cases/case.h"

#include <tarn/heap.hpp>

static int calls;

template <class... Form>
static bool throws_after(int expected_calls, Form... form) {
    calls = 0;
    std::set_new_handler([] {
        if (++calls == 2) std::set_new_handler(nullptr);
    });
    try {
        operator delete(operator new(64 * MIB, form...), form...);
    } catch (const std::bad_alloc &) {
        return calls == expected_calls;
    }
    return false;
}

int main() {
    tarn_heap_options options{};
    options.limit = MIB;
    tarn::heap limited(options), unlimited;
    tarn_set_limit(32 * MIB);
    CHECK(!tarn_malloc(64 * MIB)); /* which must not count against the next request */
    {
        tarn::heap_scope scope(limited);
        CHECK(throws_after(0));
        CHECK(throws_after(0, std::align_val_t{256}));
    }
    {
        tarn::heap_scope scope(unlimited);
        CHECK(throws_after(2));
    }
    CHECK(throws_after(2));
    return verdict();
}
