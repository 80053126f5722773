/* The debug mode's dealings with the process: files, the debugger and the exit. */
#include "os/debug.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

struct os_range os_thread_record(void) {
    return (struct os_range){0};
}

int os_read_file(const char *path, char *bytes, size_t *length) {
    FILE *file = fopen(path, "rb");
    if (!file) return errno;
    *length = fread(bytes, 1, *length, file);
    int error = ferror(file) ? EIO : 0;
    fclose(file);
    return error;
}

void os_break(void) { DebugBreak(); }

/* mingw runs functions marked as destructors before those of C++ objects, which are exit handlers.
 * So the hook waits for the oldest of those. */
static void (*last_hook)(void);
static bool handlers_have_run;

static void after_handlers(void) {
    handlers_have_run = true;
    if (last_hook) last_hook();
}

__attribute__((constructor(101))) static void watch_exit(void) {
    handlers_have_run = atexit(after_handlers) != 0;
}

void os_after_destructors(void (*hook)(void)) {
    last_hook = hook;
    if (handlers_have_run) hook();
}

/* In a DLL the process is already inside ExitProcess, which may not be entered again. */
void os_exit_instead(int status) {
    fflush(NULL);
    TerminateProcess(GetCurrentProcess(), (UINT)status);
    abort();
}
