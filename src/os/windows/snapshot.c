/* Files and the date. Paths are in the code page that the C runtime uses. */
#include "os/snapshot.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <windows.h>

/* Windows counts in steps of 100 ns from 1601. */
static uint64_t steps_of(FILETIME time) {
    return (uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime;
}

uint64_t os_wall_microseconds(void) {
    const uint64_t before_1970 = 11644473600000000;
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    return steps_of(now) / 10 - before_1970;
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

static bool is_empty(const char *path) {
    WIN32_FILE_ATTRIBUTE_DATA file;
    return GetFileAttributesExA(path, GetFileExInfoStandard, &file) && !file.nFileSizeLow &&
           !file.nFileSizeHigh;
}

static int move_file(const char *from, const char *to, DWORD flags) {
    if (MoveFileExA(from, to, flags)) return 0;
    return GetLastError() == ERROR_ALREADY_EXISTS ? EEXIST : EACCES;
}

int os_move_file(const char *from, const char *to) { return move_file(from, to, 0); }
void os_remove_file(const char *path) { DeleteFileA(path); }

int os_write_file(const char *path, const char *bytes, size_t length, bool may_replace) {
    char target[OS_PATH_SIZE], temporary[OS_PATH_SIZE + 16];
    if (snprintf(target, sizeof target, "%s", path) >= OS_PATH_SIZE) return ENAMETOOLONG;
    os_make_absolute(target);
    if (is_device_or_folder(target)) return EINVAL;

    snprintf(temporary, sizeof temporary, "%s.tmp%lu", target, GetCurrentProcessId());
    FILE *file = fopen(temporary, "wb");
    if (!file) return errno;
    int error = fwrite(bytes, 1, length, file) == length ? 0 : errno;
    if (fclose(file) && !error) error = errno;
    DWORD flags = may_replace || is_empty(target) ? MOVEFILE_REPLACE_EXISTING : 0;
    if (!error) error = move_file(temporary, target, flags);
    if (error) remove(temporary);
    return error;
}

bool os_file_starts_with(const char *path, const char *text) {
    FILE *file = fopen(path, "rb");
    if (!file) return false;
    while (*text && fgetc(file) == (unsigned char)*text) text++;
    fclose(file);
    return !*text;
}

void os_each_file(const char *prefix, os_file_visitor *visit, void *context) {
    char pattern[OS_PATH_SIZE + 2];
    snprintf(pattern, sizeof pattern, "%s*", prefix);
    const char *slash = strrchr(prefix, '\\'), *start = slash ? slash + 1 : prefix;
    WIN32_FIND_DATAA file;
    HANDLE search = FindFirstFileA(pattern, &file);
    if (search == INVALID_HANDLE_VALUE) return;
    do {
        if (_strnicmp(file.cFileName, start, strlen(start)) == 0 &&
            (file.nFileSizeLow || file.nFileSizeHigh))
            visit(file.cFileName + strlen(start), steps_of(file.ftLastWriteTime), context);
    } while (FindNextFileA(search, &file));
    FindClose(search);
}

bool os_process_exists(unsigned long id) {
    HANDLE process = OpenProcess(SYNCHRONIZE, FALSE, id);
    bool running = process && WaitForSingleObject(process, 0) == WAIT_TIMEOUT;
    if (process) CloseHandle(process);
    return running;
}

/* Even a fiber's stack can grow here, and the list of modules is a copy. */
void os_call_aside(void *top, void (*body)(void *context), void *context) {
    (void)top;
    body(context);
}

/* No other process can send one. */
bool os_on_signal(int number, void (*handler)(int number)) {
    (void)number, (void)handler;
    return false;
}

void os_accept_signal(int number) { (void)number; }
