/* Facts about the process, from /proc, and its last words. */
#include "os/report.h"

#include "os/linux/syscall.h"
#include "os/memory.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>

unsigned long os_process_id(void) { return (unsigned long)system_call(SYS_getpid, 0); }

/* Reads what fits before a final zero, and returns its length. */
static size_t read_text(const char *path, char *buffer, size_t size) {
    long file = system_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC), length = 0;
    if (file >= 0) {
        length = system_call(SYS_read, file, buffer, size - 1);
        system_call(SYS_close, file);
    }
    if (length < 0) length = 0;
    buffer[length] = 0;
    return (size_t)length;
}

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

/* Far above the numbers that programs and shell scripts count on. */
enum { LOWEST_COPY = 250 };

static struct stat error_file;
static int error_copy = -1;

static bool is_error_file(int file) {
    struct stat status;
    int saved = errno;
    bool same = fstat(file, &status) == 0 && status.st_dev == error_file.st_dev &&
                status.st_ino == error_file.st_ino;
    errno = saved;
    return same;
}

static void drop_error_copy(void) {
    if (is_error_file(error_copy)) system_call(SYS_close, error_copy);
    error_copy = -1;
}

void os_keep_error_stream(void) {
    int saved = errno;
    if (error_copy < 0 && fstat(STDERR_FILENO, &error_file) == 0) {
        error_copy = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, LOWEST_COPY);
        pthread_atfork(NULL, NULL, drop_error_copy);
    }
    errno = saved;
}

void os_write_last_words(const char *text, size_t length) {
    if (is_error_file(STDERR_FILENO))
        system_write_all(STDERR_FILENO, text, length);
    else if (is_error_file(error_copy))
        system_write_all(error_copy, text, length);
}
