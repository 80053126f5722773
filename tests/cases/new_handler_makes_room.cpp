/* A new-handler may use the heap, and when it frees a reserve the request is tried again and
   succeeds, in the throwing, nothrow and aligned forms. */
#include "case.h"

#include <new>

static void *reserve;

static void make_room() {
    use_sizes_up_to(KIB);
    free(reserve);
    reserve = nullptr;
    std::set_new_handler(nullptr);
}

int main(int argc, char **argv) {
    const size_t size = 160 * MIB;
    const std::align_val_t wide{256};
    if (argc == 1) restart_limited(argv, RLIMIT_AS, 256 * MIB);
    watchdog(PATIENCE);
    for (int form = 0; form < 3; form++) {
        reserve = malloc(size);
        REQUIRE(reserve);
        std::set_new_handler(make_room);
        void *block = form == 0   ? operator new(size)
                      : form == 1 ? operator new(size, std::nothrow)
                                  :
                                  operator new(size, wide);
        CHECK(block && !reserve);
        if (form == 2)
            operator delete(block, wide);
        else
            operator delete(block);
    }
    return verdict();
}
