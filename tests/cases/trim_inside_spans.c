/* malloc_trim gives back the free OS pages between live blocks, also those of a thread that now
   sleeps, and says so. Of 128 MiB with a survivor in every 32 KiB, it leaves the OS pages that
   they lie on and under 12 MiB more. The survivors are intact, and the holes usable. */
#include "spike.h"

static const size_t sizes[] = {1024, 3000};
static sem_t ready;

static size_t count_of(size_t kind) { return 64 * MIB / sizes[kind]; }
static size_t stride_of(size_t kind) { return 32 * KIB / sizes[kind]; }
static void **blocks_of(size_t kind) { return spike + kind * count_of(0); }

static void scatter(size_t kind) {
    leave_survivors(blocks_of(kind), count_of(kind), sizes[kind], stride_of(kind));
}

static void *sleeper(void *argument) {
    scatter(1);
    sem_post(&ready);
    pause();
    return argument;
}

int main(void) {
    sem_init(&ready, 0, 0);
    double base = rss_before_spike(), pinned = 0;
    start_thread(sleeper, NULL);
    sem_wait(&ready);
    scatter(0);
    double before = rss_mib() - base;
    int released = malloc_trim(0);
    double held = rss_mib() - base;
    REQUIRE(released == 1 || before - held < 1);
    for (size_t kind = 0; kind < COUNT_OF(sizes); kind++) {
        for (size_t i = 0; i < count_of(kind) / 4; i++) {
            void *block = calloc(1, sizes[kind]);
            REQUIRE(block && holds_only(block, 0, sizes[kind]));
        }
        for (size_t i = 0; i < count_of(kind); i += stride_of(kind)) {
            REQUIRE(holds_only(blocks_of(kind)[i], FILL, sizes[kind]));
            pinned += mib(sizes[kind] + os_page());
        }
    }
    printf("%.0f MiB held, about %.0f pinned\n", held, pinned);
    return held >= pinned + 12;
}
