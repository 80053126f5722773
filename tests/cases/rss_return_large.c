/* A freed 256 MiB spike goes back at once when it is made of large blocks, freed out of order by
   another thread: under 64 MiB is held. */
#include "spike.h"

enum { BLOCKS = 1024 };

static void *release(void *argument) {
    for (size_t i = 0; i < BLOCKS; i++) free(spike[i * 389 % BLOCKS]);
    return argument;
}

int main(void) {
    unsigned seed = 1;
    double base = rss_before_spike();
    for (size_t i = 0; i < BLOCKS; i++)
        spike[i] = filled(40 * KIB + next_random(&seed) % (432 * KIB));
    void *pin = filled(40 * KIB);
    pthread_join(start_thread(release, NULL), NULL);
    double held = rss_mib() - base;
    free(pin);
    printf("%.0f MiB held\n", held);
    return held >= 64;
}
