/* Intrusive, doubly linked lists. All zeroes is an empty list. */
#ifndef TARN_BASE_LIST_H
#define TARN_BASE_LIST_H

#include "base/compiler.h"

/* The first member of whatever is listed, so that a cast leads from one to the other. */
struct link {
    struct link *next, *previous;
};

struct list {
    struct link *first, *last;
};

static inline void list_push_front(struct list *list, struct link *link) {
    *link = (struct link){.next = list->first};
    *(list->first ? &list->first->previous : &list->last) = link;
    list->first = link;
}

static inline void list_push_back(struct list *list, struct link *link) {
    *link = (struct link){.previous = list->last};
    *(list->last ? &list->last->next : &list->first) = link;
    list->last = link;
}

static inline void list_remove(struct list *list, struct link *link) {
    *(link->previous ? &link->previous->next : &list->first) = link->next;
    *(link->next ? &link->next->previous : &list->last) = link->previous;
}

/* Removes and returns the first element, or returns NULL. */
static inline void *list_pop(struct list *list) {
    struct link *link = list->first;
    if (link) list_remove(list, link);
    return link;
}

#endif
