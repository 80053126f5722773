/* Facts about the process, from /proc. */
#include "os/report.h"

#include "os/linux/proc.h"
#include "os/memory.h"

#include <stdlib.h>

unsigned long os_process_id(void) { return (unsigned long)system_call(SYS_getpid, 0); }

/* Once the main thread has ended, /proc/self knows nothing of the process's memory. */
struct os_footprint os_footprint(void) {
    enum { MAPPED, RESIDENT, SHARED, FIELDS };
    char text[128], *next = text;
    size_t pages[FIELDS] = {0};
    if (!read_text("/proc/self/statm", text, sizeof text) || *text == '0')
        read_text("/proc/thread-self/statm", text, sizeof text);
    for (size_t i = 0; i < FIELDS && *next; i++) pages[i] = strtoul(next, &next, 10);
    return (struct os_footprint){pages[RESIDENT] * os_page_size,
                                 (pages[RESIDENT] - pages[SHARED]) * os_page_size};
}

size_t os_arguments(char *buffer, size_t size) {
    size_t length = read_text("/proc/self/cmdline", buffer, size);
    if (!length) length = read_text("/proc/thread-self/cmdline", buffer, size);
    return length && buffer[length - 1] ? length + 1 : length;
}
