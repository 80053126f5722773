/* When a program replaces only aligned new and delete, every other aligned form forwards to them,
   and no unaligned form does. */
#include "replaced.h"

void *operator new(size_t size, std::align_val_t) { return own_new(size); }
void operator delete(void *block, std::align_val_t) noexcept { own_delete(block); }

int main() { return expect_calls(6, 6); }
