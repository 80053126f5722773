/* The plugin of plugin_thread_locals.c. It allocates while the loader's lock is held, too. */
#include "../case.h"

static _Thread_local char storage[256 * KIB];

__attribute__((constructor, destructor)) static void use_heap(void) { use_sizes_up_to(64 * KIB); }

void use_storage(void) {
    REQUIRE(holds_only(storage, 0, sizeof storage));
    memset(storage, FILL, sizeof storage);
}
