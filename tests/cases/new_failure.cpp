/* A failing operator new calls the new-handler until it is removed, then throws bad_alloc;
   the nothrow forms return null, even when the handler throws. */
#include "case.h"

#include <new>

static int calls;
static void gives_up_third_time() {
    if (++calls == 3) std::set_new_handler(nullptr);
}
static void throws() { throw std::bad_alloc(); }

static void *request(int form, bool nothrow) {
    volatile size_t size = PTRDIFF_MAX - MIB;
    const std::align_val_t wide{256};
    switch (form) {
    case 0: return nothrow ? operator new(size, std::nothrow) : operator new(size);
    case 1: return nothrow ? operator new[](size, std::nothrow) : operator new[](size);
    case 2: return nothrow ? operator new(size, wide, std::nothrow) : operator new(size, wide);
    default: return nothrow ? operator new[](size, wide, std::nothrow) : operator new[](size, wide);
    }
}

static bool behaves(int form, bool nothrow) {
    std::set_new_handler(nothrow ? throws : gives_up_third_time);
    try {
        return request(form, nothrow) == nullptr && nothrow;
    } catch (const std::bad_alloc &) {
        return !nothrow && calls == 3;
    }
}

int main() {
    int wrong[2] = {0, 0};
    for (int i = 0; i < 8; i++) {
        int status = 1;
        pid_t child = fork();
        if (child < 0) return 2;
        if (child == 0) {
            ualarm(400000, 0);
            _exit(!behaves(i % 4, i / 4));
        }
        waitpid(child, &status, 0);
        wrong[i / 4] += status != 0;
    }
    printf("wrong: %d of 4 throwing, %d of 4 nothrow\n", wrong[0], wrong[1]);
    return wrong[0] || wrong[1];
}
