/* A failed new throws, in code whose statically linked runtime has only the parts that it names.
   CAUGHT is the class to catch. With HANDLER, the new-handler runs first. */
#include <cstdint>
#include <cstring>
#include <new>

static int calls;

extern "C" int wrong_forms() {
    volatile std::size_t size = PTRDIFF_MAX;
    if (operator new(size, std::nothrow)) return 1;
#ifdef HANDLER
    std::set_new_handler([] {
        if (++calls == HANDLER) std::set_new_handler(nullptr);
    });
    constexpr int expected = HANDLER;
#else
    constexpr int expected = 0;
#endif
    try {
        operator delete(operator new(size));
    } catch (const CAUGHT &error) {
        return std::strcmp(error.what(), "std::bad_alloc") != 0 || calls != expected;
    }
    return 1;
}

int main() { return wrong_forms(); }
