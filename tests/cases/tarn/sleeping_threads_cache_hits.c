/* What sleeping workers pin comes back within two seconds, with no trim, while the main thread
   runs a tight loop that never misses its cache. */
#include "../sleepers.h"

static void hit_cache(void) {
    for (double end = seconds() + 0.02; seconds() < end;)
        for (int i = 0; i < 10000; i++) free(malloc(64));
}

int main(void) { return memory_returns_during(hit_cache, 0.03); }
