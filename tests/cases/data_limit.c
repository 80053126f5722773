/* Started under a 256 MiB data limit, which counts every writable mapping, the heap yields at least
   192 MiB of small blocks, then NULL with ENOMEM, and once they are freed one 160 MiB block. */
#include "exhaust.h"

int main(int argc, char **argv) {
    if (argc == 1) restart_limited(argv, RLIMIT_DATA, 256 * MIB);
    watchdog(PATIENCE);
    return exhaust_and_recover(192, 160);
}
