/* mallinfo and mallinfo2 follow the live bytes of the heap in use, for small and for huge blocks.
   malloc_info writes its XML to a stream that itself allocates, and refuses unknown options.
   mallopt accepts glibc's usual settings. */
#include "case.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static double live_mib(void) {
    struct mallinfo2 wide = mallinfo2();
    struct mallinfo narrow = mallinfo();
    size_t live = wide.uordblks + wide.hblkhd;
    CHECK((size_t)narrow.uordblks + (size_t)narrow.hblkhd == live);
    CHECK(wide.uordblks <= wide.arena);
    return mib(live);
}

int main(void) {
    static void *blocks[64 * KIB];
    watchdog(PATIENCE);
    for (size_t size = KIB; size <= 64 * MIB; size *= 16) {
        size_t count = 64 * MIB / size;
        double base = live_mib();
        for (size_t i = 0; i < count; i++) blocks[i] = malloc(size);
        double grown = live_mib() - base;
        CHECK(grown > 60 && grown < 76);
        for (size_t i = 0; i < count; i++) free(blocks[i]);
        CHECK(live_mib() - base < 8);
    }

    char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    errno = 0;
    int refusal =
        malloc_info(1, stream); /* glibc returns the error; its manual says to set errno */
    CHECK(refusal == EINVAL || (refusal == -1 && errno == EINVAL));
    CHECK(malloc_info(0, stream) == 0);
    fclose(stream);
    CHECK(strstr(text, "<malloc") && strstr(text, "</malloc>"));
    free(text);

    FILE *said = tmpfile();
    REQUIRE(said && dup2(fileno(said), STDERR_FILENO) >= 0);
    malloc_stats();
    CHECK(lseek(STDERR_FILENO, 0, SEEK_END) > 0);

    CHECK(mallopt(M_ARENA_MAX, 2) == 1);
    CHECK(mallopt(M_MMAP_THRESHOLD, 1 << 20) == 1);
    CHECK(mallopt(M_TRIM_THRESHOLD, -1) == 1);
    use_sizes_up_to(4 * MIB);
    return verdict();
}
