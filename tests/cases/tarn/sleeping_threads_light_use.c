/* What sleeping workers pin comes back within two seconds, with no trim, while the main thread
   allocates one small block every 50 ms. */
#include "../sleepers.h"

static void allocate_one(void) {
    usleep(50000);
    free(filled(64));
}

int main(void) { return memory_returns_during(allocate_one, 0.06); }
