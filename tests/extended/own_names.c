/* A static program that has its own stand-in for one of jemalloc's names links, and keeps it. */
#include <jemalloc/jemalloc.h>

size_t nallocx(size_t size, int flags) { return size + (size_t)flags; }

int main(void) {
    void *block = mallocx(100, 0);
    int wrong = nallocx(100, 0) != 100 || sallocx(block, 0) != 112;
    free(block);
    return wrong;
}
