/* A copy of the list of loaded modules, so that a report asks the loader only once. */
#ifndef TARN_DEBUG_MODULES_H
#define TARN_DEBUG_MODULES_H

#include "os/module.h"

struct module {
    struct module *next;
    struct os_module facts;
    char path[];
};

/* The program comes first. NULL if there is no memory. The caller holds no lock. */
struct module *modules_list(void);
void modules_release(struct module *list);

/* The module of the call that returns to this address, or NULL. */
const struct os_module *modules_find(const struct module *list, const void *return_address);

#endif
