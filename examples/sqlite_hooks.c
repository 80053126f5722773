/* SQLite in a heap with a limit. A statement that needs more fails, and the database lives on. */
#include <tarn/heap.h>

#include <sqlite3.h>
#include <stdio.h>

static tarn_heap *heap;

static void *allocate(int size) { return tarn_heap_alloc(heap, (size_t)size); }
static void *resize(void *block, int size) { return tarn_realloc(block, (size_t)size); }
static int size_of(void *block) { return (int)tarn_usable_size(block); }
static int round_up(int size) { return (size + 15) & ~15; }

static int start(void *options) {
    heap = tarn_heap_create(options);
    return heap ? SQLITE_OK : SQLITE_NOMEM;
}

static void stop(void *options) {
    (void)options;
    tarn_heap_destroy(heap);
}

#define ADD_ROWS(count)                                                                            \
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < " #count ")"         \
    "INSERT INTO notes SELECT randomblob(1000) FROM n"

static int execute(sqlite3 *database, const char *sql) {
    int status = sqlite3_exec(database, sql, NULL, NULL, NULL);
    printf("%s, with %zu KiB in use\n", sqlite3_errstr(status),
           tarn_heap_get_stats(heap).used >> 10);
    return status;
}

int main(void) {
    tarn_heap_options options = {.limit = 4 << 20, .name = "sqlite"};
    sqlite3_mem_methods methods = {allocate, tarn_free, resize, size_of,
                                   round_up, start,     stop,   &options};
    if (sqlite3_config(SQLITE_CONFIG_MALLOC, &methods) != SQLITE_OK) return 1;

    sqlite3 *database;
    bool right = sqlite3_open(":memory:", &database) == SQLITE_OK &&
                 execute(database, "CREATE TABLE notes(body)") == SQLITE_OK &&
                 execute(database, ADD_ROWS(1000)) == SQLITE_OK &&
                 execute(database, ADD_ROWS(10000)) == SQLITE_NOMEM;
    if (right) {
        tarn_heap_set_limit(heap, 32 << 20);
        right = execute(database, ADD_ROWS(10000)) == SQLITE_OK;
    }
    sqlite3_close(database);
    sqlite3_shutdown();
    return !right;
}
