#include "debug/modules.h"

#include "meta/metadata.h"
#include "runtime/world.h"

#include <string.h>

static size_t module_bytes(const char *path) { return sizeof(struct module) + strlen(path) + 1; }

/* `context` points to the place for the next one, and that becomes NULL without memory. */
static void add_module(const struct os_module *facts, void *context) {
    struct module ***end = context;
    struct module *module =
        *end ? metadata_allocate(module_bytes(facts->path), METADATA_SHARED) : NULL;
    if (module) {
        module->facts = *facts;
        module->facts.path = memcpy(module->path, facts->path, strlen(facts->path) + 1);
        module->facts.build_id = NULL;
        **end = module;
    }
    *end = module ? &module->next : NULL;
}

struct module *modules_list(void) {
    struct module *list = NULL, **end = &list;
    lock_acquire(&world_lock);
    os_each_module(add_module, (void *)&end);
    lock_release(&world_lock);
    if (end) return list;
    modules_release(list);
    return NULL;
}

void modules_release(struct module *list) {
    for (struct module *next; list; list = next) {
        next = list->next;
        metadata_free(list, module_bytes(list->path));
    }
}

const struct os_module *modules_find(const struct module *list, const void *return_address) {
    uintptr_t call = (uintptr_t)return_address - 1;
    while (list && (call < list->facts.start || call >= list->facts.end)) list = list->next;
    return list ? &list->facts : NULL;
}
