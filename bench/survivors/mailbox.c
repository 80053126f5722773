/* Reads 70,000 messages, quotes every thirtieth in a digest, and drops the messages. Every block
 * comes from one xmalloc, and the survivors have from 16 bytes to 3 KiB. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct field {
    struct field *next;
    char *name, *value;
} field;

typedef struct message {
    struct message *next;
    field *fields;
    char *body;
} message;

static field *digest;

/* These stand for a library's wrappers, which no caller can inline. */
#define WRAPPER __attribute__((noinline)) static

WRAPPER void *xmalloc(size_t size) {
    void *block = malloc(size);
    if (!block) abort();
    return block;
}

WRAPPER char *xstrdup(const char *text) {
    size_t size = strlen(text) + 1;
    return memcpy(xmalloc(size), text, size);
}

static field *add_field(field *list, const char *name, const char *value) {
    field *added = xmalloc(sizeof *added);
    *added = (field){list, xstrdup(name), xstrdup(value)};
    return added;
}

static message *read_message(message *list, size_t number) {
    static const char *const names[] = {"From", "To", "Subject", "Message-Id"};
    message *read = xmalloc(sizeof *read);
    size_t length = 15 + number * 7919 % 3000;
    *read = (message){list, NULL, memset(xmalloc(length + 1), 'x', length)};
    read->body[length] = 0;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        char value[100];
        snprintf(value, sizeof value, "%s %*zu", names[i], (int)(number * (i + 1) % 70), number);
        read->fields = add_field(read->fields, names[i], value);
    }
    return read;
}

static void drop_messages(message *list) {
    for (message *next; list; list = next) {
        next = list->next;
        for (field *each = list->fields, *after; each; each = after) {
            after = each->next;
            free(each->name);
            free(each->value);
            free(each);
        }
        free(list->body);
        free(list);
    }
}

int main(void) {
    message *mailbox = NULL;
    for (size_t i = 0; i < 70000; i++) {
        mailbox = read_message(mailbox, i);
        if (i % 30 == 0) digest = add_field(digest, mailbox->fields->value, mailbox->body);
    }
    drop_messages(mailbox);
    printf("dropped, but for %s and earlier ones\n", digest->name);
    fflush(stdout);
    getchar();
    return 0;
}
