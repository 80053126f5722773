/* Stands in for a popen that allocates under a lock which fork takes after all handlers. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static _Atomic int stage; /* 1 during the call, and 2 after it */

int popen_stage(void) { return stage; }

FILE *popen(const char *command, const char *mode) {
    (void)command, (void)mode;
    stage = 1;
    usleep(100000);
    free(malloc(64 << 20));
    stage = 2;
    return NULL;
}
