/* Read into 16 KiB and shrink to the 9,000 bytes that came: the rest can be used again. 8,000 such
   blocks hold 69 MiB, and cost under 86. */
#include "case.h"

int main(void) {
    double base = anonymous_mib();
    for (int i = 0; i < 8000; i++) resized(filled(16 * KIB), 9000);
    double held = anonymous_mib() - base;
    printf("%.0f MiB held\n", held);
    return held >= 86;
}
