/* Zeroed buffers of tens of KiB that are hardly used stay small in memory too. */
#include "../lazy.h"

static void *zeroed(size_t size) { return calloc(1, size); }
static void by_calloc(size_t size) { require_lazy(zeroed, size, 0); }

int main(void) {
    const size_t sizes[] = {16 * KIB, 24 * KIB, 40 * KIB, 64 * KIB, 100 * KIB};
    CHECK_EACH(by_calloc, sizes);
    return verdict();
}
