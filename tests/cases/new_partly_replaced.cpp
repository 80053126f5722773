/* When a program replaces only plain operator new and delete, the standard says the array,
   nothrow and sized forms forward to them. The allocator's versions must not bypass them. */
#include "case.h"

#include <new>

static int news, deletes;

void *operator new(size_t size) {
    news++;
    if (void *p = malloc(size ? size : 1)) return p;
    throw std::bad_alloc();
}

void operator delete(void *p) noexcept {
    deletes++;
    free(p);
}

int main() {
    news = deletes = 0;
    operator delete(operator new(40), 40);
    operator delete[](operator new[](40));
    operator delete[](operator new[](40), 40);
    operator delete(operator new(40, std::nothrow), std::nothrow);
    operator delete[](operator new[](40, std::nothrow), std::nothrow);
    printf("%d of 5 new, %d of 5 delete seen\n", news, deletes);
    return news != 5 || deletes != 5;
}
