/* The program and its shared libraries. */
#ifndef TARN_OS_MODULE_H
#define TARN_OS_MODULE_H

#include "base/compiler.h"

enum { OS_PATH_SIZE = 4096 };

enum module_kind {
    MODULE_OTHER,
    MODULE_TARN,    /* as a shared library of its own */
    MODULE_RUNTIME, /* the C or C++ library */
    MODULE_LOADER,
};

struct os_range {
    const void *start;
    size_t size;
};

struct os_module {
    const char *path;
    bool replaced; /* the file at that path is known to be another one by now */
    enum module_kind kind;
    uintptr_t bias; /* an address less this is what tools know it by */
    uintptr_t start, end;
    const unsigned char *build_id;
    size_t build_id_size;
    struct os_range variables[4]; /* with the calling thread's; the spare ones are empty */
};

/* The program comes first, and the path and the build id last until `visit` returns. This allocates
 * nothing, but may change errno. It may hold a lock of the loader's, under which other threads call
 * free and which a forked child would never see released. So the caller holds a lock that fork
 * takes, and none that free does. */
void os_each_module(void (*visit)(const struct os_module *, void *context), void *context);

#endif
