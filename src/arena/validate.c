/* What an arena's lists, windows and counts ought to say of each other. */
#include "arena/arena.h"

#include "meta/page_map.h"
#include "os/message.h"

/* Returns their bytes. Spares are in no order. */
static size_t validate_pieces(const struct arena *arena, const struct list *list) {
    size_t bytes = 0;
    uint64_t serial = 0;
    for (const struct link *link = list->first; link; link = link->next) {
        const struct piece *piece = (const struct piece *)link;
        ASSERT((link->next ? link->next->previous : list->last) == link);
        ASSERT(page_run_if_tagged(run_first(&piece->run), TAG_ARENA) == &piece->run);
        ASSERT(piece->arena == arena && piece->big == (list == &arena->bigs));
        ASSERT(list == &arena->spares ||
               (serial < piece->serial && piece->serial <= arena->serial));
        serial = piece->serial;
        bytes += run_bytes(&piece->run);
    }
    return bytes;
}

static void validate_window(const struct window *window) {
    uintptr_t low = (uintptr_t)window->head.low, high = (uintptr_t)window->head.high;
    ASSERT((uintptr_t)window->start <= low && low <= high && high <= (uintptr_t)window->end);
    ASSERT(low % ALIGNMENT == 0);
}

static void validate_windows(const struct windows *windows) {
    ASSERT(!windows->none.head.low && !windows->none.head.high);
    for (size_t index = 0; index < THREAD_INDEX_COUNT; index++) {
        const struct window *window = load_relaxed(&windows->of_thread[index]);
        if (window == &windows->none) continue;
        ASSERT(index && index < load_relaxed(&windows->count));
        validate_window(window);
    }
}

void arena_validate(const struct arena *arena) {
    validate_window(arena->window);
    ASSERT((arena->window == &arena->visible) == (arena->head.low != NULL));
    if (arena->windows) validate_windows(arena->windows);
    ASSERT(validate_pieces(arena, &arena->chunks) == arena->chunk_bytes);
    ASSERT(validate_pieces(arena, &arena->spares) == arena->spare_bytes);
    ASSERT(validate_pieces(arena, &arena->bigs) == arena->big_bytes);

    const tarn_arena_cleanup *cleanup = arena->head.cleanups;
    for (; cleanup != arena->marked; cleanup = cleanup->older) ASSERT(cleanup && cleanup->function);
}
