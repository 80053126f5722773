/* A program with its own malloc, and code that frees through sdallocx wherever it finds that. */
#include <stddef.h>

__attribute__((weak)) void sdallocx(void *block, size_t size, int flags);

static _Alignas(16) char space[1 << 20];
static size_t used;
static void *volatile last_freed;

void *malloc(size_t size) {
    used += (size + 15) / 16 * 16;
    return used < sizeof space ? space + sizeof space - used : NULL;
}

void free(void *block) { last_freed = block; }

int main(void) {
    void *block = malloc(100);
    if (sdallocx) sdallocx(block, 100, 0);
    return last_freed != block;
}
