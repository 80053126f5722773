/* Keeps a plugin that holds Tarn's archive loaded. Its blocks, its threads and its hook for the end
 * of a thread may all outlive a dlclose. musl never unloads anything. */
#include "base/compiler.h"

#include <dlfcn.h>
#include <link.h>

#ifdef __GLIBC__
#pragma weak _DYNAMIC

/* Only a program has DT_DEBUG, and Tarn's own shared libraries are linked never to go. */
static bool could_be_unloaded(void) {
    const ElfW(Dyn) *volatile first = _DYNAMIC;
    if (!first) return false;
    for (const ElfW(Dyn) *entry = first; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_DEBUG) return false;
        if (entry->d_tag == DT_FLAGS_1 && entry->d_un.d_val & DF_1_NODELETE) return false;
    }
    return true;
}

/* To name dlopen would draw a warning from the linker of every static program. */
__attribute__((constructor(101))) static void stay_loaded(void) {
    Dl_info module;
    if (!could_be_unloaded() || !dladdr((void *)stay_loaded, &module)) return;
    __typeof__(dlopen) *open = (__typeof__(dlopen) *)dlsym(RTLD_DEFAULT, "dlopen");
    if (open) open(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}
#endif
