/* Under a 256 MiB address-space limit, each size in turn can take 160 MiB, whichever size had the
   memory before. A realloc past the limit fails and leaves its block intact. */
#include "exhaust.h"

int main(int argc, char **argv) {
    static const size_t sizes[] = {20000, 5 * MIB, 256, 300 * KIB, 32 * MIB, 4096, MIB};
    if (argc == 1) restart_limited(argv, RLIMIT_AS, 256 * MIB);
    watchdog(PATIENCE);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        size_t got = exhaust(sizes[i]);
        printf("%zu MiB in blocks of %zu\n", got, sizes[i]);
        CHECK(got >= 160);
        void *block = filled(sizes[i]);
        errno = 0;
        REQUIRE(realloc(block, 300 * MIB) == NULL && errno == ENOMEM);
        CHECK(holds_only(block, FILL, sizes[i]));
        free(block);
    }
    return verdict();
}
