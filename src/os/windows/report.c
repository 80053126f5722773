/* Facts about the process, and its last words. */
#include "os/report.h"

#include "base/bits.h"
#include "os/process.h"

#include <string.h>
#include <windows.h>

#include <psapi.h>

unsigned long os_process_id(void) { return GetCurrentProcessId(); }

/* Windows does not say how much of the working set is private, only how much is committed. */
struct os_footprint os_footprint(void) {
    PROCESS_MEMORY_COUNTERS counters = {0};
    GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
    return (struct os_footprint){counters.WorkingSetSize,
                                 min_size(counters.WorkingSetSize, counters.PagefileUsage)};
}

/* The command line is one string here, so it counts as one argument. */
size_t os_arguments(char *buffer, size_t size) {
    enum { MOST_BYTES_A_UNIT = 3 };
    const wchar_t *line = GetCommandLineW();
    int units = (int)min_size(wcslen(line), (size - 1) / MOST_BYTES_A_UNIT);
    int length =
        WideCharToMultiByte(CP_UTF8, 0, line, units, buffer, units * MOST_BYTES_A_UNIT, NULL, NULL);
    buffer[length] = 0;
    return (size_t)length + 1;
}

static HANDLE error_copy;

void os_keep_error_stream(void) {
    HANDLE process = GetCurrentProcess();
    if (!error_copy)
        DuplicateHandle(process, GetStdHandle(STD_ERROR_HANDLE), process, &error_copy, 0, FALSE,
                        DUPLICATE_SAME_ACCESS);
}

static void write_all(HANDLE stream, const char *text, size_t length) {
    for (DWORD written; stream && length; text += written, length -= written)
        if (!WriteFile(stream, text, (DWORD)length, &written, NULL) || !written) return;
}

/* The C runtime clears the standard handle when it closes the stream. */
void os_write_error(const char *text, size_t length) {
    HANDLE stream = GetStdHandle(STD_ERROR_HANDLE);
    write_all(GetFileType(stream) != FILE_TYPE_UNKNOWN ? stream : error_copy, text, length);
}

void os_write_report(const char *text, size_t length) { os_write_error(text, length); }
void os_write_last_words(const char *text, size_t length) { write_all(error_copy, text, length); }
