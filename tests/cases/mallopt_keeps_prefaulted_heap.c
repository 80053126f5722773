/* A real-time program turns off trimming and separate mappings, and prefaults its heap. The heap
   then stays resident, and later blocks of any size come from it. */
#include "case.h"

static void use_sizes(size_t size) {
    static void *blocks[64 * 1024];
    size_t count = 32 * MIB / size;
    memset(blocks, 0, sizeof blocks);
    double before = anonymous_mib();
    long faults = page_faults();
    for (size_t i = 0; i < count; i++) blocks[i] = filled(size);
    faults = page_faults() - faults;
    double added = anonymous_mib() - before;
    for (size_t i = 0; i < count; i++) free(blocks[i]);
    printf("blocks of %zu bytes: %ld faults, %.0f MiB added\n", size, faults, added);
    CHECK(faults < 400); /* Of 8,192 pages. The allocator's records were not prefaulted. */
    CHECK(added < 4);
}

static void keep_below_threshold(size_t threshold) {
    REQUIRE(mallopt(M_TRIM_THRESHOLD, (int)threshold) == 1 && mallopt(M_MMAP_MAX, 0) == 1);
    size_t prefaulted = threshold - 4 * MIB;
    double before = anonymous_mib();
    free(filled(prefaulted));
    REQUIRE(anonymous_mib() - before >= mib(prefaulted) - 1);
}

int main(void) {
    const size_t thresholds[] = {16 * MIB, 40 * MIB, 100 * MIB};
    CHECK_EACH(keep_below_threshold, thresholds);
    CHECK(mallopt(M_TRIM_THRESHOLD, -1) == 1);
    CHECK(mallopt(M_MMAP_MAX, 0) == 1);
    free(filled(128 * MIB));
    for (int tick = 0; tick < 150; tick++) {
        use_sizes_up_to(64 * KIB);
        usleep(10000);
    }
    CHECK(unreclaimable_mib() >= 128);
    for (size_t size = 512; size <= 16 * MIB; size *= 8) use_sizes(size);
    CHECK(unreclaimable_mib() >= 128);
    return verdict();
}
