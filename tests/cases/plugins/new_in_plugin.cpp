/* The C++ half of new_in_plugin.c. */
#include <cstdint>
#include <new>

static int calls;

static void give_up_second_time() {
    if (++calls == 2) std::set_new_handler(nullptr);
}

template <typename... Form>
static bool throws_after_handler(Form... form) {
    volatile std::size_t size = PTRDIFF_MAX;
    calls = 0;
    std::set_new_handler(give_up_second_time);
    try {
        operator delete(operator new(size, form...), form...);
    } catch (const std::bad_alloc &) {
        return calls == 2;
    }
    return false;
}

extern "C" int wrong_forms() {
    int wrong = !throws_after_handler() + !throws_after_handler(std::align_val_t{256});
    volatile std::size_t size = PTRDIFF_MAX;
    std::set_new_handler([] { throw std::bad_alloc(); });
    return wrong + (operator new(size, std::nothrow) != nullptr);
}
