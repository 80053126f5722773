/* Files and the date. Paths are in the code page that the C runtime uses. */
#include "os/snapshot.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <windows.h>

/* Windows counts in steps of 100 ns from 1601. */
uint64_t os_wall_milliseconds(void) {
    const uint64_t before_1970 = 11644473600000;
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    return ((uint64_t)now.dwHighDateTime << 32 | now.dwLowDateTime) / 10000 - before_1970;
}

void os_make_absolute(char path[OS_PATH_SIZE]) {
    char full[OS_PATH_SIZE];
    DWORD length = GetFullPathNameA(path, sizeof full, full, NULL);
    if (length && length < sizeof full) memcpy(path, full, length + 1);
}

/* The full name of a device, such as NUL, starts with \\.\ */
static bool is_device_or_folder(const char *full_path) {
    DWORD attributes = GetFileAttributesA(full_path);
    return strncmp(full_path, "\\\\.\\", 4) == 0 ||
           (attributes != INVALID_FILE_ATTRIBUTES && attributes & FILE_ATTRIBUTE_DIRECTORY);
}

int os_replace_file(const char *path, const char *bytes, size_t length) {
    char target[OS_PATH_SIZE], temporary[OS_PATH_SIZE + 16];
    if (snprintf(target, sizeof target, "%s", path) >= OS_PATH_SIZE) return ENAMETOOLONG;
    os_make_absolute(target);
    if (is_device_or_folder(target)) return EINVAL;

    snprintf(temporary, sizeof temporary, "%s.tmp%lu", target, GetCurrentProcessId());
    FILE *file = fopen(temporary, "wb");
    if (!file) return errno;
    int error = fwrite(bytes, 1, length, file) == length ? 0 : errno;
    if (fclose(file) && !error) error = errno;
    if (!error && !MoveFileExA(temporary, target, MOVEFILE_REPLACE_EXISTING)) error = EACCES;
    if (error) remove(temporary);
    return error;
}

/* No other process can send one. */
bool os_on_signal(int number, void (*handler)(int number)) {
    (void)number, (void)handler;
    return false;
}

void os_accept_signal(int number) { (void)number; }
