/* 1,000 stacks of 256 KiB, each used for its top 8 KiB, add under 32 MiB, whatever the program
   did before. */
#include "case.h"

int main(void) {
    for (int i = 0; i < 256; i++) filled(256 * KIB);
    double base = anonymous_mib();
    for (int i = 0; i < 1000; i++) {
        char *stack = malloc(256 * KIB);
        REQUIRE(stack);
        memset(stack + 248 * KIB, 1, 8 * KIB);
    }
    double added = anonymous_mib() - base;
    printf("%.0f MiB added\n", added);
    return added >= 32;
}
