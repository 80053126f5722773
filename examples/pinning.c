/* Keeps one record for every hundred temporaries, and ends with 0.6 MiB of them in a heap of
 * 60 MiB. With the argument `pool`, the records come from a pool, and the heap shrinks. */
#include <tarn/tarn.h>

#include <stdlib.h>
#include <string.h>

enum { TOKENS = 1000000, TOKENS_FOR_A_RECORD = 100 };

typedef struct item {
    struct item *next;
    char text[56];
} item;

static item *records;
static tarn_pool *record_pool;

static item *push(item *list, item *added) {
    if (!added) exit(EXIT_FAILURE);
    *added = (item){.next = list};
    return added;
}

static void remember(void) {
    item *record = record_pool ? tarn_pool_alloc(record_pool) : tarn_malloc(sizeof(item));
    records = push(records, record);
}

static item *parse(void) {
    item *tokens = NULL;
    for (int i = 0; i < TOKENS; i++) {
        tokens = push(tokens, tarn_malloc(sizeof(item)));
        if (i % TOKENS_FOR_A_RECORD == 0) remember();
    }
    return tokens;
}

int main(int count, char **arguments) {
    if (count > 1 && strcmp(arguments[1], "pool") == 0)
        record_pool = tarn_pool_create(sizeof(item), &(tarn_pool_options){.name = "records"});

    for (item *token = parse(), *next; token; token = next) {
        next = token->next;
        tarn_free(token);
    }

    tarn_stats stats = tarn_stats_read();
    if (stats.pinned > stats.resident / 2) tarn_stats_print(stdout, TARN_STATS_TEXT);
    return 0;
}
