/* Loaded programs and DLLs. */
#ifndef TARN_OS_WINDOWS_MODULE_H
#define TARN_OS_WINDOWS_MODULE_H

#include "base/compiler.h"

#include <windows.h>

/* The module that holds `address`, or NULL. Its handle is its first byte. */
static inline HMODULE module_at(const void *address) {
    void *start = NULL;
    return RtlPcToFileHeader((void *)address, &start);
}

#endif
