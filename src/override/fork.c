/* The functions of glibc's that fork must know of: os/linux/fork.c says why. Each passes the call
 * on. They are weak, so that a fully static program or another wrapper may define them too. */
#include "os/process.h"

#include <dlfcn.h>
#include <stdio.h>
#include <tarn/malloc.h>

#ifdef __GLIBC__
#define WRAPPER EXPORT __attribute__((weak))

/* NULL in a fully static program. */
static void *next_definition(void *_Atomic *known, const char *name) {
    if (!load_relaxed(known)) store_relaxed(known, dlsym(RTLD_NEXT, name));
    return load_relaxed(known);
}

typedef int registrar(void (*)(void), void (*)(void), void (*)(void), void *module);
WRAPPER registrar register_atfork __asm__("__register_atfork");

static int register_after_ours(registrar *next, void (*before)(void), void (*in_parent)(void),
                               void (*in_child)(void), void *module) {
    os_forks_hold();
    tarn_watch_forks(); /* the copy of Tarn that has the heap, and then this one for its gate */
    os_watch_forks();
    int error = next(before, in_parent, in_child, module);
    os_forks_release();
    return error;
}

/* Each module has a private copy of pthread_atfork, which calls this. A fully static program that
 * can fork gets glibc's in its place. */
int register_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void),
                    void *module) {
    static void *_Atomic known;
    registrar *next = (registrar *)next_definition(&known, "__register_atfork");
    return next ? register_after_ours(next, before, in_parent, in_child, module) : 0;
}

/* For that program. The shared library keeps this to itself: it serves only the module it is in. */
WRAPPER int pthread_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    extern INTERNAL void *this_module __asm__("__dso_handle");
    return register_after_ours(register_atfork, before, in_parent, in_child, this_module);
}

typedef FILE *pipe_opener(const char *command, const char *mode);
pipe_opener glibc_popen __asm__("_IO_popen");

WRAPPER FILE *popen(const char *command, const char *mode) {
    static void *_Atomic known;
    pipe_opener *next = (pipe_opener *)next_definition(&known, "popen");
    os_forks_hold();
    FILE *stream = (next ? next : glibc_popen)(command, mode);
    os_forks_release();
    return stream;
}
#endif
