/* Pulls Tarn's archive into a plugin, which then offers its functions. */
#include <tarn/malloc.h>

void *(*const plugin_allocator)(size_t) = tarn_malloc;
