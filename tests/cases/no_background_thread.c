/* By default the allocator starts no thread, whatever it has to give back. One would break unshare,
   dropping privileges and seccomp filters, and keep the process alive after pthread_exit. */
#include "spike.h"

#include <sys/single_threaded.h>

int main(void) {
    watchdog(PATIENCE);
    for (int round = 0; round < 3; round++) leave_survivors(spike, 16 * KIB, 4 * KIB, 16 * KIB);
    usleep(200000);
    use_sizes_up_to(MIB);
    CHECK(number_in("/proc/self/status", "Threads:") == 1);
    CHECK(__libc_single_threaded);
    if (verdict()) return 1;
    pthread_exit(NULL);
}
