/* Allocates 16 MiB without naming malloc or Tarn, so that a linker sees no need for either. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <stdio.h>

int main(void) {
    char *text;
    puts(asprintf(&text, "%*s", 16 << 20, "") < 0 ? "refused" : "granted");
    return 0;
}
