/* Modules, files and signals on Linux. */
#include "os/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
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

static void find_build_id(struct os_mapped_module *module, const ElfW(Phdr) * segment) {
    size_t padding = segment->p_align == 8 ? 7 : 3;
    uintptr_t next = module->bias + segment->p_vaddr, end = next + segment->p_memsz;
    while (next + sizeof(ElfW(Nhdr)) <= end) {
        const ElfW(Nhdr) *note = (const void *)next;
        uintptr_t content = ((uintptr_t)(note + 1) + note->n_namesz + padding) & ~padding;
        next = (content + note->n_descsz + padding) & ~padding;
        if (next > end || note->n_type != NT_GNU_BUILD_ID || note->n_namesz != sizeof "GNU" ||
            memcmp(note + 1, "GNU", sizeof "GNU") != 0)
            continue;
        module->build_id = (const void *)content;
        module->build_id_size = note->n_descsz;
    }
}

/* The kernel marks the name of a program that has been replaced since it started. */
static const char *program_path(char path[OS_PATH_SIZE]) {
    static const char mark[] = " (deleted)";
    ssize_t length = readlink("/proc/self/exe", path, OS_PATH_SIZE - 1);
    if (length < 0) return program_invocation_name;
    path[length] = 0;
    ssize_t unmarked = length - (ssize_t)strlen(mark);
    if (unmarked > 0 && strcmp(path + unmarked, mark) == 0) path[unmarked] = 0;
    return path;
}

struct module_visitor {
    void (*visit)(const struct os_mapped_module *, void *context);
    void *context;
    size_t visited;
};

static int visit_module(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct module_visitor *visitor = context;
    struct os_mapped_module module = {.path = info->dlpi_name, .bias = info->dlpi_addr};
    char path[OS_PATH_SIZE];
    if (visitor->visited++ == 0)
        module.path = program_path(path);
    else if (module.path[0] != '/' && realpath(module.path, path))
        module.path = path;

    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type == PT_NOTE) find_build_id(&module, segment);
        if (segment->p_type != PT_LOAD) continue;
        if (!module.end) module.start = module.bias + segment->p_vaddr;
        module.end = module.bias + segment->p_vaddr + segment->p_memsz;
    }
    visitor->visit(&module, visitor->context);
    return 0;
}

void os_each_mapped_module(void (*visit)(const struct os_mapped_module *, void *context),
                           void *context) {
    dl_iterate_phdr(visit_module, &(struct module_visitor){visit, context, 0});
}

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

static int fill_and_close(int file, const char *bytes, size_t length) {
    int error = 0;
    while (length && !error) {
        ssize_t written = write(file, bytes, length);
        if (written < 0 && errno != EINTR) error = errno;
        if (written > 0) bytes += written, length -= (size_t)written;
    }
    return close(file) && !error ? errno : error;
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
    int error = fill_and_close(file, bytes, length);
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
