/* Loaded modules. Their code is known by its offset from their start, and not by name. */
#include "os/debug.h"
#include "os/windows/module.h"

#include <psapi.h>

static bool read_path(HMODULE module, char path[OS_PATH_SIZE]) {
    wchar_t wide[OS_PATH_SIZE / 3];
    return GetModuleFileNameW(module, wide, COUNT_OF(wide)) &&
           WideCharToMultiByte(CP_UTF8, 0, wide, -1, path, OS_PATH_SIZE, NULL, NULL);
}

void os_symbolise(const struct os_module *module, const uintptr_t *offsets, size_t count,
                  os_symbol_found *found, void *context) {
    (void)module, (void)offsets, (void)count, (void)found, (void)context;
}

/* The C runtime does not allocate from Tarn here, so no module needs telling apart. */
void os_each_module(void (*visit)(const struct os_module *, void *context), void *context) {
    HMODULE handles[1024];
    DWORD bytes = 0;
    EnumProcessModules(GetCurrentProcess(), handles, sizeof handles, &bytes);
    for (size_t i = 0; i < bytes / sizeof *handles && i < COUNT_OF(handles); i++) {
        char path[OS_PATH_SIZE];
        MODULEINFO info;
        uintptr_t start = (uintptr_t)handles[i];
        if (read_path(handles[i], path) &&
            GetModuleInformation(GetCurrentProcess(), handles[i], &info, sizeof info))
            visit(&(struct os_module){.path = path,
                                      .kind = MODULE_OTHER,
                                      .bias = start,
                                      .start = start,
                                      .end = start + info.SizeOfImage},
                  context);
    }
}
