/* Keeps one token in fifty as a record. Under `tarn run`, it ends with 1.2 MiB of them in a heap of
 * over 60 MiB. With the argument `fixed`, the records are copied to a pool instead. */
#include <tarn/pool.h>

#include <stdlib.h>
#include <string.h>

enum { TOKENS = 1000000, TOKENS_FOR_A_RECORD = 50 };

typedef struct item {
    struct item *next;
    char text[56];
} item;

item *records;
static tarn_pool *record_pool;

static void push(item **list, item *added) {
    if (!added) exit(EXIT_FAILURE);
    added->next = *list;
    *list = added;
}

static void read_token(item **tokens) { push(tokens, calloc(1, sizeof(item))); }

static void remember(item *token) { push(&records, token); }

static void remember_in_pool(item *token) {
    if (!record_pool)
        record_pool = tarn_pool_create(sizeof(item), &(tarn_pool_options){.name = "records"});
    push(&records, record_pool ? tarn_pool_alloc(record_pool) : NULL);
    memcpy(records->text, token->text, sizeof token->text);
    free(token);
}

static void parse(bool fixed) {
    item *tokens = NULL;
    for (int i = 0; i < TOKENS; i++) read_token(&tokens);
    for (int i = 0; tokens; i++) {
        item *token = tokens;
        tokens = token->next;
        if (i % TOKENS_FOR_A_RECORD)
            free(token);
        else
            fixed ? remember_in_pool(token) : remember(token);
    }
}

int main(int count, char **arguments) {
    parse(count > 1 && strcmp(arguments[1], "fixed") == 0);
    return 0;
}
