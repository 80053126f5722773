/* Files and signals on Linux. */
#include "os/snapshot.h"

#include "base/bits.h"
#include "os/linux/loader.h"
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

uint64_t os_wall_microseconds(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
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

/* Files are opened and closed by raw calls, at which no thread is cancelled with a lock held. */
static int open_file(const char *path, int flags, mode_t mode) {
    return (int)system_call(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC | O_LARGEFILE, mode);
}

static int close_file(int file) { return (int)-system_call(SYS_close, file); }

/* NFS, for one, cannot be told not to replace. There a check leaves only an instant for a race. */
int os_move_file(const char *from, const char *to) {
    enum { NO_REPLACE = 1 };
    int error = (int)-system_call(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, NO_REPLACE);
    if (error != EINVAL && error != ENOSYS) return error;
    if (access(to, F_OK) == 0) return EEXIST;
    return rename(from, to) ? errno : 0;
}

void os_remove_file(const char *path) { unlink(path); }

int os_write_file(const char *path, const char *bytes, size_t length, bool may_replace) {
    /* Writing past this limit would kill the process. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && length > limit.rlim_cur) return EFBIG;

    char target[OS_PATH_SIZE], temporary[OS_PATH_SIZE];
    struct stat status = {.st_mode = 0666};
    if (stat(path, &status) == 0) {
        if (!S_ISREG(status.st_mode)) return EINVAL;
        if (status.st_size && !may_replace) return EEXIST;
        if (!realpath(path, target)) return errno;
        path = target;
        may_replace = true;
    } else if (readlink(path, target, 1) > 0) {
        may_replace = true; /* a link to nothing */
    }
    /* The time keeps apart containers that share a folder, where pids repeat. */
    if (snprintf(temporary, sizeof temporary, "%s.tmp%d-%u", path, (int)getpid(),
                 (unsigned)(os_wall_microseconds() % 1000000)) >= OS_PATH_SIZE)
        return ENAMETOOLONG;
    int file = open_file(temporary, O_WRONLY | O_CREAT | O_EXCL, status.st_mode & 0666);
    if (file < 0) return -file;
    int error = system_write_all(file, bytes, length), late_error = close_file(file);
    if (!error) error = late_error;
    if (!error && !may_replace) error = os_move_file(temporary, path);
    if (!error && may_replace && rename(temporary, path)) error = errno;
    if (error) unlink(temporary);
    return error;
}

bool os_file_starts_with(const char *path, const char *text) {
    char start[128];
    size_t length = min_size(strlen(text), sizeof start);
    int file = open_file(path, O_RDONLY | O_NONBLOCK, 0);
    if (file < 0) return false;
    bool same = system_call(SYS_read, file, start, length) == (long)length &&
                memcmp(start, text, length) == 0;
    close_file(file);
    return same;
}

/* What getdents64 stores. opendir would allocate. */
struct folder_entry {
    uint64_t inode, offset;
    unsigned short size;
    unsigned char type;
    char name[];
};

void os_each_file(const char *prefix, os_file_visitor *visit, void *context) {
    _Alignas(struct folder_entry) char buffer[OS_PATH_SIZE];
    const char *slash = strrchr(prefix, '/'), *start = slash ? slash + 1 : prefix;
    snprintf(buffer, sizeof buffer, "%.*s.", (int)(start - prefix), prefix);
    int folder = open_file(buffer, O_RDONLY | O_DIRECTORY, 0);
    if (folder < 0) return;
    for (long got; (got = system_call(SYS_getdents64, folder, buffer, sizeof buffer)) > 0;) {
        for (const struct folder_entry *entry = (void *)buffer; (char *)entry < buffer + got;
             entry = (void *)((char *)entry + entry->size)) {
            struct stat status;
            if (strncmp(entry->name, start, strlen(start)) == 0 &&
                fstatat(folder, entry->name, &status, 0) == 0 && S_ISREG(status.st_mode) &&
                status.st_size)
                visit(entry->name + strlen(start),
                      (uint64_t)status.st_mtim.tv_sec * 1000000000 +
                          (uint64_t)status.st_mtim.tv_nsec,
                      context);
        }
    }
    close_file(folder);
}

bool os_process_exists(unsigned long id) {
    return id && id <= INT_MAX && system_call(SYS_kill, id, 0) != -ESRCH;
}

/* A register that calls preserve keeps the old stack pointer. Nothing is live afterwards, so those
 * that they do not preserve need no mention. The frame pointer lets a walk find the old stack. */
__attribute__((no_sanitize("address"))) static NOINLINE void
call_on_stack(void *top, void (*body)(void *), void *context) {
    void *frame = __builtin_frame_address(0);
#if defined(__x86_64__)
    __asm__ volatile("mov %%rsp, %%rbx\n\tmov %1, %%rsp\n\tcall *%2\n\tmov %%rbx, %%rsp"
                     : "+D"(context), "+S"(top), "+d"(body), "+a"(frame)
                     :
                     : "rbx", "rcx", "r8", "r9", "r10", "r11", "cc", "memory");
#elif defined(__i386__)
    __asm__ volatile(
        "mov %%esp, %%esi\n\tlea -12(%1), %%esp\n\tpush %0\n\tcall *%2\n\tmov %%esi, %%esp"
        : "+a"(context), "+c"(top), "+d"(body), "+D"(frame)
        :
        : "esi", "cc", "memory");
#else
    register void *x0 __asm__("x0") = context, *x1 __asm__("x1") = top, *x3 __asm__("x3") = frame;
    register void (*x2)(void *) __asm__("x2") = body;
    __asm__ volatile("mov x19, sp\n\tmov sp, %1\n\tblr %2\n\tmov sp, x19"
                     : "+r"(x0), "+r"(x1), "+r"(x2), "+r"(x3)
                     :
                     : "x19", "x30", "cc", "memory");
#endif
}

void os_call_aside(void *top, void (*body)(void *context), void *context) {
    /* Through a pointer, so that the compiler assumes nothing of the registers that it leaves. */
    void (*volatile call)(void *, void (*)(void *), void *) = call_on_stack;
    uint64_t all = UINT64_MAX, before = 0;
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    loader_lock_shunned = true;
    call(top, body, context);
    loader_lock_shunned = false;
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof all);
}

static void mask_signal(int how, int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    pthread_sigmask(how, &set, NULL);
}

bool os_on_signal(int number, void (*handler)(int number)) {
    if (number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE) return false;
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART | SA_ONSTACK};
    if (sigaction(number, &action, NULL)) return false;
    mask_signal(SIG_BLOCK, number);
    return true;
}

void os_accept_signal(int number) { mask_signal(SIG_UNBLOCK, number); }
