/* The debug mode's dealings with the process: signals and the exit. */
#include "os/debug.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void os_break(void) { raise(SIGTRAP); }

static void (*explain_fault)(void *address, const void *context);
static struct sigaction usual_action;

/* QEMU 7 enters a handler with a misaligned stack. */
#ifdef __x86_64__
#define SIGNAL_HANDLER __attribute__((force_align_arg_pointer))
#else
#define SIGNAL_HANDLER
#endif

/* On return the instruction runs again, and faults again. */
SIGNAL_HANDLER static void on_fault(int number, siginfo_t *info, void *context) {
    bool sent = info->si_code <= 0;
    if (!sent) explain_fault(info->si_addr, context);
    sigaction(number, &usual_action, NULL);
    if (sent) raise(number);
}

void os_on_fault(void (*explain)(void *address, const void *context)) {
    explain_fault = explain;
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO},
              &usual_action);
}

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
