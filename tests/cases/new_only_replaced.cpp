/* When a program replaces only plain new, every unaligned new forwards to it. The default deletes
   free what it got from malloc, although that is larger than the size they are told. */
#include "replaced.h"

void *operator new(size_t size) {
    news++;
    return filled(size + 1000);
}

int main() { return expect_calls(6, 0); }
