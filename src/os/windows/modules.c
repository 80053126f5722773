/* Loaded modules. Their code is known by its offset from their start, and not by name. */
#include "os/debug.h"
#include "os/snapshot.h"
#include "os/windows/module.h"

#include <stdlib.h>
#include <string.h>

#include <psapi.h>

static bool read_path(HMODULE module, char path[OS_PATH_SIZE]) {
    wchar_t wide[OS_PATH_SIZE / 3];
    return GetModuleFileNameW(module, wide, COUNT_OF(wide)) &&
           WideCharToMultiByte(CP_UTF8, 0, wide, -1, path, OS_PATH_SIZE, NULL, NULL);
}

/* Callers keep paths and compare them as pointers, so each is stored once and for good. */
static const char *keep_path(const char *path) {
    static SRWLOCK lock = SRWLOCK_INIT;
    static struct kept {
        struct kept *next;
        char path[];
    } * first;

    AcquireSRWLockExclusive(&lock);
    struct kept *kept = first;
    while (kept && strcmp(kept->path, path) != 0) kept = kept->next;
    if (!kept && (kept = malloc(sizeof *kept + strlen(path) + 1))) {
        memcpy(kept->path, path, strlen(path) + 1);
        kept->next = first;
        first = kept;
    }
    ReleaseSRWLockExclusive(&lock);
    return kept ? kept->path : NULL;
}

/* The C runtime does not allocate from Tarn here, so no module needs telling apart. */
bool os_module_find(const void *address, struct os_module *module) {
    char path[OS_PATH_SIZE];
    HMODULE handle = address ? module_at(address) : GetModuleHandleW(NULL);
    *module = (struct os_module){.base = (uintptr_t)handle, .kind = MODULE_OWN};
    if (handle && read_path(handle, path)) module->path = keep_path(path);
    return module->path;
}

void os_runtime_each_range(void (*visit)(const void *start, size_t size, void *context),
                           void *context) {
    (void)visit, (void)context;
}

void os_symbolise(const struct os_module *module, const uintptr_t *offsets, size_t count,
                  os_symbol_found *found, void *context) {
    (void)module, (void)offsets, (void)count, (void)found, (void)context;
}

void os_each_mapped_module(void (*visit)(const struct os_mapped_module *, void *context),
                           void *context) {
    HMODULE handles[1024];
    DWORD bytes = 0;
    EnumProcessModules(GetCurrentProcess(), handles, sizeof handles, &bytes);
    for (size_t i = 0; i < bytes / sizeof *handles && i < COUNT_OF(handles); i++) {
        char path[OS_PATH_SIZE];
        MODULEINFO info;
        uintptr_t start = (uintptr_t)handles[i];
        if (read_path(handles[i], path) &&
            GetModuleInformation(GetCurrentProcess(), handles[i], &info, sizeof info))
            visit(&(struct os_mapped_module){path, start, start, start + info.SizeOfImage, NULL, 0},
                  context);
    }
}
