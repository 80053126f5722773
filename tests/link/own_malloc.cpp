/* If a program has its own malloc, then new, delete and the sized frees are built on it. */
#include "cases/case.h"

#include <new>

alignas(16) static char space[1 << 20];
static size_t used;
static void *freed;

extern "C" {
void *malloc(size_t size) noexcept {
    used += (size + 15) / 16 * 16;
    return used > sizeof space ? nullptr : space + sizeof space - used;
}
void free(void *block) noexcept { freed = block; }
void *calloc(size_t count, size_t size) noexcept { return malloc(count * size); }
void *realloc(void *block, size_t size) noexcept {
    return block ? memmove(malloc(size), block, size) : malloc(size);
}
}

static bool is_own(void *block) { return block >= space && block < space + sizeof space; }

int main() {
    auto sized = (void (*)(void *, size_t))dlsym(RTLD_DEFAULT, "free_sized");
    auto aligned = (void (*)(void *, size_t, size_t))dlsym(RTLD_DEFAULT, "free_aligned_sized");
    void *blocks[] = {operator new(8), operator new[](8), operator new(8, std::nothrow),
                      reallocarray(malloc(8), 2, 8), malloc(16)};
    for (void *block : blocks) CHECK(is_own(block));
    CHECK((operator delete(blocks[0], 8), freed == blocks[0]));
    CHECK((operator delete[](blocks[1]), freed == blocks[1]));
    CHECK((operator delete(blocks[2]), freed == blocks[2]));
    CHECK((sized(blocks[3], 16), freed == blocks[3]));
    CHECK((aligned(blocks[4], 16, 16), freed == blocks[4]));
    return verdict();
}
