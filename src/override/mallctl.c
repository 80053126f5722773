/* jemalloc's control calls, for a heap that has one arena. They answer the names for totals and for
 * purging. Any other is ENOENT, on which a library that probes for jemalloc falls back: folly asks
 * for thread.allocatedp, and RocksDB for arenas.create.
 *
 * Figures come through the public functions, which lead to the copy of Tarn that serves. */
#include "malloc/thread.h"
#include "os/process.h"

#include <tarn/malloc.h>
#include <tarn/stats.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { ARENAS = 1, ALL_ARENAS = 4096 };

struct request {
    void *old_value;
    size_t *old_size;
    const void *new_value;
    size_t new_size;
};

/* A buffer of the wrong size gets what fits. */
static int give(struct request request, const void *value, size_t size) {
    if (!request.old_value || !request.old_size) return 0;
    bool right = *request.old_size == size;
    *request.old_size = min_size(*request.old_size, size);
    memcpy(request.old_value, value, *request.old_size);
    return right ? 0 : EINVAL;
}

static int give_read_only(struct request request, const void *value, size_t size) {
    return request.new_value || request.new_size ? EPERM : give(request, value, size);
}

/* MariaDB prints this without looking at the result. The first number is that of the interface. */
static int version(struct request request) {
    const char *text = "5.3.0-tarn-" TARN_VERSION;
    return give_read_only(request, (const void *)&text, sizeof text);
}

static int arena_count(struct request request) {
    return give_read_only(request, &(unsigned){ARENAS}, sizeof(unsigned));
}

/* Writing it refreshes jemalloc's figures. Tarn's are always fresh, so it only counts. */
static int epoch(struct request request) {
    static _Atomic size_t count = 1;
    if (request.new_value && request.new_size != sizeof(uint64_t)) return EINVAL;
    return give(request, &(uint64_t){request.new_value ? ++count : count}, sizeof(uint64_t));
}

/* Totals. redis reads the first three ten times a second, so they come from counters. */

static size_t active_of(tarn_usage usage) {
    return usage.allocated + excess_over(usage.available, usage.returnable + usage.purged);
}

static size_t allocated(void) { return tarn_stats_usage().allocated; }
static size_t active(void) { return active_of(tarn_stats_usage()); }

static size_t resident(void) {
    tarn_usage usage = tarn_stats_usage();
    return active_of(usage) + usage.returnable;
}

static size_t metadata(void) { return tarn_stats_read().metadata; }
static size_t mapped(void) { return tarn_stats_read().mapped; }

static size_t retained(void) {
    tarn_stats stats = tarn_stats_read();
    return excess_over(stats.mapped, stats.resident);
}

/* Actions */

static void purge(void) { tarn_trim(); }

static void decay(void) {
    engine_ensure_started();
    maintenance_by_clock(os_milliseconds());
}

static void flush_own_cache(void) {
    struct tcache *cache = thread_enter_cache();
    if (!cache) return;
    tcache_flush(cache);
    asymmetric_leave(&cache->lock);
}

/* Names. A MIB has the control's number first, the arena's where the name has it, and else zeroes.
 */

/* Each has one of the three functions. A `#` stands for the number of an arena. */
static const struct control {
    const char *name;
    int (*answer)(struct request);
    size_t (*total)(void);
    void (*action)(void);
} controls[] = {
    {"version", .answer = version},
    {"epoch", .answer = epoch},
    {"arenas.narenas", .answer = arena_count},
    {"stats.allocated", .total = allocated},
    {"stats.active", .total = active},
    {"stats.resident", .total = resident},
    {"stats.metadata", .total = metadata},
    {"stats.mapped", .total = mapped},
    {"stats.retained", .total = retained},
    {"arena.#.purge", .action = purge},
    {"arena.#.decay", .action = decay},
    {"thread.tcache.flush", .action = flush_own_cache},
};

enum { MOST_PARTS = 3 };

static size_t count_parts(const char *name) {
    size_t count = 1;
    for (; *name; name++) count += *name == '.';
    return count;
}

/* The number of arenas is an older way to say all of them, which redis uses. */
static bool is_arena(size_t number) { return number <= ARENAS || number == ALL_ARENAS; }

static bool matches(const char *pattern, const char *name, size_t *arena) {
    *arena = 0;
    for (; *pattern; pattern++) {
        if (*pattern != '#') {
            if (*name++ != *pattern) return false;
            continue;
        }
        const char *digits = name;
        for (; *name >= '0' && *name <= '9' && *arena <= ALL_ARENAS; name++)
            *arena = *arena * 10 + (size_t)(*name - '0');
        if (name == digits || !is_arena(*arena)) return false;
    }
    return !*name;
}

static const struct control *find(const char *name, size_t *arena) {
    for (size_t i = 0; name && i < COUNT_OF(controls); i++)
        if (matches(controls[i].name, name, arena)) return &controls[i];
    return NULL;
}

static int perform(const struct control *control, struct request request) {
    if (control->answer) return control->answer(request);
    if (control->total) return give_read_only(request, &(size_t){control->total()}, sizeof(size_t));
    if (request.old_value || request.old_size || request.new_value || request.new_size)
        return EPERM;
    control->action();
    return 0;
}

EXPORT WEAK int mallctl(const char *name, void *old_value, size_t *old_size, void *new_value,
                        size_t new_size) {
    size_t arena;
    const struct control *control = find(name, &arena);
    return control ? perform(control, (struct request){old_value, old_size, new_value, new_size})
                   : ENOENT;
}

EXPORT WEAK int mallctlnametomib(const char *name, size_t *mib, size_t *length) {
    size_t whole[MOST_PARTS] = {0};
    const struct control *control = find(name, &whole[1]);
    if (!control) return ENOENT;
    whole[0] = (size_t)(control - controls);
    *length = min_size(*length, count_parts(name));
    memcpy(mib, whole, *length * sizeof *mib);
    return 0;
}

EXPORT WEAK int mallctlbymib(const size_t *mib, size_t length, void *old_value, size_t *old_size,
                             void *new_value, size_t new_size) {
    if (!length || mib[0] >= COUNT_OF(controls)) return ENOENT;
    const struct control *control = &controls[mib[0]];
    if (length != count_parts(control->name) || (strchr(control->name, '#') && !is_arena(mib[1])))
        return ENOENT;
    return perform(control, (struct request){old_value, old_size, new_value, new_size});
}

/* In Tarn's own formats. Of jemalloc's letters, only `J` for JSON has a meaning. */
EXPORT WEAK void malloc_stats_print(void (*write)(void *, const char *), void *context,
                                    const char *letters) {
    tarn_stats_format format = letters && strchr(letters, 'J') ? TARN_STATS_JSON : TARN_STATS_TEXT;
    if (!write) {
        tarn_stats_print(stderr, format);
        return;
    }
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream) return;
    bool printed = tarn_stats_print(stream, format) == 0;
    if (fclose(stream) == 0 && printed) write(context, text);
    free(text);
}
