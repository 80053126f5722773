/* A huge block that is hardly touched stays small in memory as realloc moves it, again and again.
 */
#include "case.h"

int main(void) {
    size_t size = 34 * MIB;
    char *block = malloc(size);
    double base = anonymous_mib();
    for (int i = 0; block && i < 3; i++) {
        block[0] = 1;
        REQUIRE(malloc(size + 8 * MIB)); /* stands in the way */
        size += size / 4 + 2 * MIB;
        block = realloc(block, size);
    }
    double added = anonymous_mib() - base;
    printf("%.0f MiB added\n", added);
    return !block || added >= 8;
}
