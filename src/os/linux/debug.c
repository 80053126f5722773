/* The debug mode's dealings with the process: files, the debugger and the exit. */
#include "os/debug.h"

#include "os/linux/syscall.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int os_read_file(const char *path, char *bytes, size_t *length) {
    long file = system_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC), count;
    if (file < 0) return (int)-file;
    size_t done = 0;
    while ((count = system_call(SYS_read, file, bytes + done, *length - done)) > 0)
        done += (size_t)count;
    system_call(SYS_close, file);
    *length = done;
    return (int)-count;
}

void os_break(void) { raise(SIGTRAP); }

#ifdef __GLIBC__
/* glibc tells debuggers how large it is. */
struct os_range os_thread_record(void) {
    const uint32_t *size = dlsym(RTLD_DEFAULT, "_thread_db_sizeof_pthread");
    return (struct os_range){(void *)pthread_self(), size ? *size : 0};
}

/* glibc runs all destructors from one exit handler, then any handler that they added, and lets a
 * handler call exit again. */
static void run_hook(int status, void *hook) {
    (void)status;
    ((void (*)(void))hook)();
}

void os_after_destructors(void (*hook)(void)) {
    if (on_exit(run_hook, (void *)hook) != 0) hook();
}

void os_exit_instead(int status) { exit(status); }
#else
struct os_range os_thread_record(void) {
    return (struct os_range){0};
}

void os_after_destructors(void (*hook)(void)) { hook(); }

void os_exit_instead(int status) {
    fflush(NULL);
    _Exit(status);
}
#endif
