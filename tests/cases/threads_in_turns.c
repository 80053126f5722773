/* Sixteen threads work in turns. Each fills 32 MiB, keeps one block in sixteen and sleeps. The next
   reuses the holes, so that 62 MiB live at the most needs under 112 MiB. */
#include "spike.h"

static sem_t finished;

static void *take_turn(void *argument) {
    leave_survivors(spike, 32 * MIB / 256, 256, 16);
    sem_post(&finished);
    pause();
    return argument;
}

int main(void) {
    watchdog(PATIENCE);
    sem_init(&finished, 0, 0);
    double base = rss_before_spike();
    for (int i = 0; i < 16; i++) {
        start_thread(take_turn, NULL);
        sem_wait(&finished);
    }
    double peak = peak_mib() - base;
    printf("%.0f MiB peak\n", peak);
    return peak >= 112;
}
