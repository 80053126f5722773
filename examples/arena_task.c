/* One arena serves request after request. */
#include <tarn/arena.h>

#include <stdio.h>
#include <string.h>

static void close_file(void *file) { fclose(file); }

static int handle(tarn_arena *arena, const char *user) {
    FILE *log = tmpfile();
    if (!log) return -1;
    if (tarn_arena_defer(arena, close_file, log) != 0) {
        fclose(log);
        return -1;
    }

    char *greeting = tarn_arena_printf(arena, "Hello, %s", user);
    if (!greeting) return -1;

    tarn_arena_mark mark = tarn_arena_get_mark(arena);
    char *scratch = tarn_arena_calloc(arena, 100, 1024);
    if (scratch) fputs(memcpy(scratch, greeting, strlen(greeting) + 1), log);
    tarn_arena_rewind(arena, mark); /* frees scratch, and keeps greeting */

    return puts(greeting) < 0 ? -1 : 0;
}

int main(void) {
    const char *users[] = {"first", "second", "third"};
    int failures = 0;

    tarn_arena_options options = {.limit = 1 << 20};
    tarn_arena *arena = tarn_arena_create(&options);
    if (!arena) return 1;
    for (int i = 0; i < 3; i++) {
        failures += handle(arena, users[i]) != 0;
        tarn_arena_reset(arena);
    }
    tarn_arena_destroy(arena);
    return failures;
}
