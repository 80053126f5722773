/* A heap that is emptied and refilled in a loop is not given back each time. Once it has settled,
   twenty rounds take fewer page faults than two would on fresh memory. */
#include "case.h"

#include <sys/prctl.h>

static void refill(size_t bytes, size_t size) {
    long faults = 0;
    for (int round = -4; round < 20; round++) {
        if (round == 0) faults = page_faults();
        void **list = NULL, **block;
        for (size_t i = 0; i < bytes / size; i++) block = filled(size), *block = list, list = block;
        filled(size); /* The round's result, which stays. */
        for (; list; list = block) block = *list, free(list);
    }
    faults = page_faults() - faults;
    printf("%zu MiB in blocks of %zu bytes: %ld faults\n", bytes / MIB, size, faults);
    REQUIRE((size_t)faults < 2 * bytes / os_page());
}

static void small_heap(size_t size) { refill(4 * MIB, size); }
static void large_heap(size_t size) { refill(48 * MIB, size); }

int main(void) {
    const size_t sizes[] = {100, 1500, 50 * KIB};
    /* One fault of a huge page would hide the cost of 512. */
    if (prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0)) skip("huge pages cannot be turned off");
    CHECK_EACH(small_heap, sizes);
    CHECK_EACH(large_heap, sizes);
    return verdict();
}
