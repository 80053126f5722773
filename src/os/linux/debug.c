/* The debug mode's dealings with the process: standard error, signals and the exit. */
#include "os/debug.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

bool os_error_stream_is_open(void) { return fcntl(STDERR_FILENO, F_GETFD) >= 0; }

void os_break(void) { raise(SIGTRAP); }

static void (*explain_fault)(void *address, const void *context);
static struct sigaction usual_action;

/* On return the instruction runs again, and faults again. */
static void on_fault(int number, siginfo_t *info, void *context) {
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
void os_after_destructors(void (*hook)(void)) { hook(); }

void os_exit_instead(int status) {
    fflush(NULL);
    _Exit(status);
}
#endif
