/* Started under a 256 MiB address-space limit, the heap yields at least 192 MiB of small
   blocks, then NULL with ENOMEM, and once they are freed one 160 MiB block. */
#include "exhaust.h"

int main(int argc, char **argv) {
    if (argc == 1) restart_limited(argv, RLIMIT_AS, 256 * MIB);
    watchdog(4);
    return exhaust_and_recover(192, 160);
}
