/* Runs the longest paths in a small and a large heap, for count-instructions. */
#include "model.h"

int main(void) {
    static unsigned char memory[64 << 20];
    return !(paths_run(memory, 8192, 2000) && paths_run(memory, sizeof memory, 6000));
}
