/* Tarn's handler stands in front of the program's, with the same mask and flags, and calls it.
 *
 * A program that installs a handler may keep the one that it replaced, to call it or to put it
 * back. That one has to go on leading where it led then, or the two would call each other for ever.
 * So there is one entry point for each action that Tarn has found in its way. */
#include "os/fault.h"

#include "os/linux/handler.h"
#include "os/memory.h"
#include "os/process.h"
#include "os/report.h"

#include <errno.h>
#include <ucontext.h>

static const struct fault_watcher *_Atomic watcher;

static struct {
    _Atomic bool busy;
    const void *address, *context;
} fault;

static void explain(void) { watcher->explain(fault.address, fault.context); }

#ifdef __GLIBC__
/* A stack for signals, or a fiber's, is too small for a report. */
static void explain_with_room(void) {
    enum { STACK_BYTES = 256 * KIB };
    static ucontext_t here, there;
    void *stack = os_map(STACK_BYTES, 0);
    if (!stack) return;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    there.uc_link = &here;
    makecontext(&there, explain, 0);
    swapcontext(&here, &there);
    os_unmap(stack, STACK_BYTES);
}
#else
static void explain_with_room(void) { explain(); }
#endif

/* One fault comes here again through a chain of handlers, or when its instruction is repeated. */
static NOINLINE void explain_once(const void *address, const void *context) {
    static THREAD_LOCAL const void *explained;
    static THREAD_LOCAL bool explaining;
    if (address == explained || explaining) return;
    explained = address;
    explaining = true;
    while (atomic_exchange(&fault.busy, true)) os_sleep(10);
    int saved = errno;
    fault.address = address;
    fault.context = context;
    explain_with_room();
    errno = saved;
    fault.busy = explaining = false;
}

static void handle(const struct sigaction *next, int number, siginfo_t *info, void *context) {
    bool sent = info->si_code <= 0;
    if (!sent && watcher->claims(info->si_addr)) explain_once(info->si_addr, context);
    if (next->sa_handler == SIG_DFL || next->sa_handler == SIG_IGN) {
        if (sent && next->sa_handler == SIG_IGN) return;
        sigaction(number, next, NULL); /* on return the instruction faults again */
        if (sent) raise(number);
    } else if (next->sa_flags & SA_SIGINFO) {
        next->sa_sigaction(number, info, context);
    } else {
        next->sa_handler(number);
    }
}

#define EACH_ENTRY(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)
#define DEFINE(index)                                                                              \
    SIGNAL_HANDLER static void enter_##index(int number, siginfo_t *info, void *context) {         \
        handle(&displaced[index], number, info, context);                                          \
    }
#define NAME(index) enter_##index,

enum { ENTRIES = 8 };
static struct sigaction displaced[ENTRIES];
static size_t entries_used;
EACH_ENTRY(DEFINE)
static void (*const entries[ENTRIES])(int, siginfo_t *, void *) = {EACH_ENTRY(NAME)};

/* ENTRIES if they have run out. */
static size_t entry_for(const struct sigaction *action) {
    for (size_t i = 0; i < entries_used; i++)
        if (action->sa_sigaction == entries[i] || action->sa_handler == displaced[i].sa_handler)
            return i;
    if (entries_used == ENTRIES) return ENTRIES;
    displaced[entries_used] = *action;
    return entries_used++;
}

static void step_in_front(void) {
    struct sigaction found, replaced;
    if (sigaction(SIGSEGV, NULL, &found) != 0) return;
    size_t entry = entry_for(&found);
    /* `signal` puts a handler back without its flags. */
    if (entry == ENTRIES || (found.sa_sigaction == entries[entry] && found.sa_flags & SA_SIGINFO))
        return;
    struct sigaction own = found;
    own.sa_sigaction = entries[entry];
    own.sa_flags |= SA_SIGINFO;
    if (found.sa_handler == SIG_DFL) own.sa_flags |= SA_ONSTACK; /* as Go requires */
    if (sigaction(SIGSEGV, &own, &replaced) == 0 && replaced.sa_handler != found.sa_handler)
        sigaction(SIGSEGV, &replaced, NULL); /* the program has just installed that */
}

/* One thread at a time is enough, and a wrapper of sigaction may allocate. The flag is the
 * process's id, so that a forked child does not inherit it. */
void os_watch_faults(const struct fault_watcher *wanted) {
    static _Atomic unsigned long busy;
    unsigned long process = os_process_id();
    if (atomic_exchange(&busy, process) == process) return;
    int saved = errno;
    watcher = wanted;
    step_in_front();
    errno = saved;
    atomic_store(&busy, 0);
}
