/* When a program replaces only new[] and delete[], plain and aligned, the sized and nothrow array
   forms forward to them, and no single form does. */
#include "replaced.h"

void *operator new[](size_t size) { return own_new(size); }
void *operator new[](size_t size, std::align_val_t) { return own_new(size); }
void operator delete[](void *block) noexcept { own_delete(block); }
void operator delete[](void *block, std::align_val_t) noexcept { own_delete(block); }

int main() { return expect_calls(6, 6); }
