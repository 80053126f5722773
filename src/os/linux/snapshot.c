/* Files and signals on Linux. */
#include "os/snapshot.h"

#include "os/linux/syscall.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

_Static_assert(OS_PATH_SIZE >= PATH_MAX, "realpath has room");

uint64_t os_wall_milliseconds(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

void os_make_absolute(char path[OS_PATH_SIZE]) {
    char folder[OS_PATH_SIZE];
    if (path[0] == '/' || !getcwd(folder, sizeof folder)) return;
    size_t added = strlen(folder) + 1, size = strlen(path) + 1;
    if (added + size > OS_PATH_SIZE) return;
    folder[added - 1] = '/';
    memmove(path + added, path, size);
    memcpy(path, folder, added);
}

static int replace_file(const char *path, const char *bytes, size_t length) {
    /* Writing past this limit would kill the process. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && length > limit.rlim_cur) return EFBIG;

    char target[OS_PATH_SIZE], temporary[OS_PATH_SIZE];
    struct stat status = {.st_mode = 0666};
    if (stat(path, &status) == 0) {
        if (!S_ISREG(status.st_mode)) return EINVAL;
        if (!realpath(path, target)) return errno;
        path = target;
    }
    if (snprintf(temporary, sizeof temporary, "%s.tmp%d", path, (int)getpid()) >= OS_PATH_SIZE)
        return ENAMETOOLONG;
    unlink(temporary); /* left by a process that was killed */
    int file = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, status.st_mode & 0666);
    if (file < 0) return errno;
    int error = system_write_all(file, bytes, length);
    if (close(file) && !error) error = errno;
    if (!error && rename(temporary, path)) error = errno;
    if (error) unlink(temporary);
    return error;
}

/* A thread that was cancelled in here would leave its caller's lock held. */
int os_replace_file(const char *path, const char *bytes, size_t length) {
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    int error = replace_file(path, bytes, length);
    pthread_setcancelstate(state, NULL);
    return error;
}

bool os_on_signal(int number, void (*handler)(int number)) {
    if (number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE) return false;
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART | SA_ONSTACK};
    return sigaction(number, &action, NULL) == 0;
}

void os_accept_signal(int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}
