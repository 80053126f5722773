/* Standard error, which is not always descriptor 2. A program that closes that number gives it to
 * the next file that it opens, and a word of ours would then damage its data. So descriptor 2 is
 * used only while it is the file that the process started with, or shows signs of having been
 * redirected on purpose. */
#include "os/process.h"
#include "os/report.h"

#include "os/linux/syscall.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

/* Far above the numbers that programs and shell scripts count on. */
enum { LOWEST_COPY = 250 };

static struct {
    bool noted, open;
    dev_t device;
    ino_t inode;
    int copy;
} first = {.copy = -1};

static long control(int file, int command, long argument) {
    return system_call(SYS_fcntl, file, command, argument);
}

/* A library that is loaded late may find a data file there already. Most of those are to be closed
 * on exec, which no inherited or redirected descriptor is. */
__attribute__((constructor(101))) static void note_first(void) {
    if (first.noted) return;
    struct stat status = {0};
    int saved = errno;
    /* Not fstat, which ThreadSanitizer wraps with code that crashes until it has started. */
    first.open = control(STDERR_FILENO, F_GETFD, 0) == 0 &&
                 fstatat(STDERR_FILENO, "", &status, AT_EMPTY_PATH) == 0;
    first.device = status.st_dev;
    first.inode = status.st_ino;
    first.noted = true;
    errno = saved;
}

static bool is_first(int file) {
    struct stat status;
    return first.open && fstat(file, &status) == 0 && status.st_dev == first.device &&
           status.st_ino == first.inode;
}

/* dup2 leaves two numbers for one open file, and open never does. Such numbers share the signal for
 * asynchronous input, which is changed for a moment to find them. */
static bool has_twin(void) {
    long usual = control(STDERR_FILENO, F_GETSIG, 0);
    if (usual != 0 || control(STDERR_FILENO, F_SETSIG, SIGIO) != 0) return false;
    bool found = false;
    for (int file = 0; file < LOWEST_COPY && !found; file++)
        found = file != STDERR_FILENO && control(file, F_GETSIG, 0) == SIGIO;
    control(STDERR_FILENO, F_SETSIG, 0);
    return found;
}

/* As test frameworks do while they capture the stream. */
static bool first_is_set_aside(void) {
    for (int file = STDERR_FILENO + 1; file < LOWEST_COPY; file++)
        if (is_first(file)) return true;
    return false;
}

/* What counts as a sign of redirection. The more a text matters, the less will do. */
enum signs { NO_SIGNS, SURE_SIGNS, LIKELY_SIGNS };

static bool is_redirected(enum signs signs) {
    struct stat status;
    if (signs == NO_SIGNS || fileno(stderr) != STDERR_FILENO ||
        control(STDERR_FILENO, F_GETFD, 0) != 0 || fstat(STDERR_FILENO, &status) != 0)
        return false;
    return has_twin() || (signs == LIKELY_SIGNS && (S_ISFIFO(status.st_mode) ||
                                                    isatty(STDERR_FILENO) || first_is_set_aside()));
}

static void write_text(const char *text, size_t length, enum signs signs) {
    int saved = errno;
    if (!first.noted || is_first(STDERR_FILENO) || is_redirected(signs))
        system_write_all(STDERR_FILENO, text, length);
    else if (is_first(first.copy))
        system_write_all(first.copy, text, length);
    errno = saved;
}

void os_write_error(const char *text, size_t length) { write_text(text, length, LIKELY_SIGNS); }
void os_write_report(const char *text, size_t length) { write_text(text, length, SURE_SIGNS); }
void os_write_last_words(const char *text, size_t length) { write_text(text, length, NO_SIGNS); }

static void drop_copy(void) {
    int saved = errno;
    if (is_first(first.copy)) system_call(SYS_close, first.copy);
    first.copy = -1;
    errno = saved;
}

void os_keep_error_stream(void) {
    note_first();
    if (first.copy >= 0 || !first.open) return;
    first.copy = (int)control(STDERR_FILENO, F_DUPFD_CLOEXEC, LOWEST_COPY);
    pthread_atfork(NULL, NULL, drop_copy);
}
