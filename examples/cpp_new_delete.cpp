// Tarn's new and delete for a whole program, and a limit on what one task may take with them.
#include <tarn/heap.hpp>
#include <tarn/new_delete.hpp>

#include <cstdio>
#include <vector>

int main() { // NOLINT(bugprone-exception-escape)
    tarn_heap_options options{};
    options.limit = 1 << 20;
    tarn::heap task(options);
    try {
        tarn::heap_scope scope(task);
        std::vector<int> numbers(1000000);
        std::printf("it fits, at %p\n", static_cast<void *>(numbers.data()));
    } catch (const std::bad_alloc &) {
        std::puts("the task needs more than 1 MiB");
        return 0;
    }
    return 1;
}
