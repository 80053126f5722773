/* Growing two blocks side by side in tiny steps costs no more than the work: on the way to 16 MiB
   each, the blocks that move add up to under 32 times that. Shrinking them is as cheap. */
#include "case.h"

enum { FINAL = 16 << 20, STEP = 64 };
static char *blocks[2];
static size_t moves, moved_bytes;

/* Moves by the kernel, of whole pages, count too, since they cost by the page. */
static void step_to(size_t size) {
    for (int i = 0; i < 2; i++) {
        uintptr_t before = (uintptr_t)blocks[i];
        blocks[i] = resized(blocks[i], size);
        if ((uintptr_t)blocks[i] != before) moves++, moved_bytes += size;
    }
}

static char mark(size_t size) { return (char)(size / STEP % 127); }

int main(void) {
    const size_t allowed = (size_t)2 * 32 * FINAL;
    watchdog(PATIENCE);
    for (size_t size = STEP; size <= FINAL && moved_bytes < allowed; size += STEP) {
        step_to(size);
        blocks[0][size - 1] = blocks[1][size - 1] = mark(size);
    }
    for (size_t size = FINAL; size && moved_bytes < allowed; size -= STEP) {
        step_to(size);
        REQUIRE(blocks[0][size - 1] == mark(size) && blocks[1][size - 1] == mark(size));
    }
    printf("%zu moves of %.0f MiB\n", moves, mib(moved_bytes));
    return moved_bytes >= allowed;
}
