/* Keeps one record for every hundred temporaries. Under `tarn run`, it ends with 0.6 MiB of them in
 * a heap of over 60 MiB. With the argument `fixed`, the records come from a pool instead. */
#include <tarn/pool.h>

#include <stdlib.h>
#include <string.h>

enum { TOKENS = 1000000, TOKENS_FOR_A_RECORD = 100 };

typedef struct item {
    struct item *next;
    char text[56];
} item;

item *records;
static tarn_pool *record_pool;

static void push(item **list, item *added) {
    if (!added) exit(EXIT_FAILURE);
    *added = (item){.next = *list};
    *list = added;
}

static void remember(void) { push(&records, malloc(sizeof(item))); }

static void remember_in_pool(void) {
    if (!record_pool)
        record_pool = tarn_pool_create(sizeof(item), &(tarn_pool_options){.name = "records"});
    push(&records, record_pool ? tarn_pool_alloc(record_pool) : NULL);
}

static void parse(bool fixed) {
    item *tokens = NULL;
    for (int i = 0; i < TOKENS; i++) {
        push(&tokens, malloc(sizeof(item)));
        if (i % TOKENS_FOR_A_RECORD == 0) fixed ? remember_in_pool() : remember();
    }
    for (item *next; tokens; tokens = next) {
        next = tokens->next;
        free(tokens);
    }
}

int main(int count, char **arguments) {
    parse(count > 1 && strcmp(arguments[1], "fixed") == 0);
    return 0;
}
