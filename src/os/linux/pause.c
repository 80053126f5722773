/* Holds each thread in a signal handler, where its registers can be read. ptrace would fail under a
 * debugger and in many containers. The signal is one that the C library reserves, since programs
 * can neither block it nor wait for it. */
#include "os/linux/pause.h"

#include "os/linux/handler.h"
#include "os/linux/proc.h"
#include "os/process.h"
#include "os/roots.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

enum { RESERVED_SIGNAL = 33, PATIENCE_MILLISECONDS = 2000 };
enum { FUTEX_WAIT_PRIVATE = 128, FUTEX_WAKE_PRIVATE = 129 };
enum { ASKED, HELD, GONE };

struct paused {
    long id;
    _Atomic int state;
    struct {
        uintptr_t number, first_argument, sp, pc;
    } call; /* in which it slept, or zeroes */
    uintptr_t stack, record;
    struct os_range registers[2];
};
enum { MOST_THREADS = OS_PAUSE_ROOM / sizeof(struct paused) };

static struct {
    struct paused *list; /* the caller is first */
    size_t count;
    bool all_known, first_has_ended;
    _Atomic uint32_t resumed;
} threads;

/* The C library's sigaction refuses the signal. */
static struct kernel_action {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags;
    void (*restorer)(void);
    uint32_t mask[2];
} usual_action;

#if defined(__x86_64__)
#define SAVED(name) saved->gregs[REG_R##name]
enum { RED_ZONE = 128, CALL_LENGTH = 2, HAS_RESTORER = 0x04000000 };
__attribute__((naked)) static void restorer(void) { __asm__("mov $15, %rax\n\tsyscall"); }
#else
#define SAVED(name) saved->gregs[REG_E##name]
enum { RED_ZONE = 0, CALL_LENGTH = 2, HAS_RESTORER = 0 };
#define restorer NULL
#endif

/* Notes the registers. A sleep that the signal has cut short is set up to start again, or the
 * program would get an EINTR that it has no reason to expect. */
static void take_context(struct paused *thread, mcontext_t *saved) {
#if defined(__x86_64__) || defined(__i386__)
    uintptr_t sp = (uintptr_t)SAVED(SP);
    if (sp == thread->call.sp && (uintptr_t)SAVED(IP) == thread->call.pc && SAVED(AX) == -EINTR) {
        SAVED(IP) -= CALL_LENGTH;
        SAVED(AX) = (greg_t)thread->call.number;
    }
    struct os_range general = {saved->gregs, sizeof saved->gregs};
    struct os_range vectors = {saved->fpregs, saved->fpregs ? sizeof *saved->fpregs : 0};
#elif defined(__aarch64__)
    enum { INSTRUCTION = 4, VECTOR_RECORD = 528 };
    uintptr_t sp = saved->sp;
    if (sp == thread->call.sp && saved->pc == thread->call.pc && (long)saved->regs[0] == -EINTR) {
        saved->pc -= INSTRUCTION;
        saved->regs[0] = thread->call.first_argument;
    }
    struct os_range general = {saved->regs, sizeof saved->regs};
    struct os_range vectors = {saved->__reserved, VECTOR_RECORD};
#else
    uintptr_t sp = (uintptr_t)saved;
    struct os_range general = {saved, sizeof *saved}, vectors = {0};
#endif
    /* In a call, the vectors and the red zone hold only what is stale. */
    bool in_call = sp == thread->call.sp;
    thread->stack = in_call ? sp : sp - RED_ZONE;
    thread->registers[0] = general;
    if (!in_call) thread->registers[1] = vectors;
}

SIGNAL_HANDLER static void on_signal(int number, siginfo_t *info, void *context) {
    struct paused *thread = info->si_value.sival_ptr;
    if (info->si_code != SI_QUEUE || (uintptr_t)thread - (uintptr_t)threads.list >= OS_PAUSE_ROOM) {
        if (usual_action.flags & SA_SIGINFO) usual_action.handler(number, info, context);
        return;
    }
    take_context(thread, &((ucontext_t *)context)->uc_mcontext);
    thread->record = (uintptr_t)pthread_self();
    thread->state = HELD;
    while (!threads.resumed) system_call(SYS_futex, &threads.resumed, FUTEX_WAIT_PRIVATE, 0);
}

/* It stays, for threads that take the signal late. */
static bool install_handler(void) {
    struct kernel_action action = {on_signal,
                                   SA_SIGINFO | SA_RESTART | SA_ONSTACK | HAS_RESTORER,
                                   restorer,
                                   {UINT32_MAX, UINT32_MAX}};
    return system_call(SYS_rt_sigaction, RESERVED_SIGNAL, &action, &usual_action,
                       sizeof action.mask) == 0;
}

static void note_call(struct paused *thread) {
    enum { NUMBER, FIRST_ARGUMENT, SP = 7, PC, FIELDS };
    char path[64], text[256], *next = text;
    uintptr_t fields[FIELDS];
    snprintf(path, sizeof path, "/proc/self/task/%ld/syscall", thread->id);
    read_text(path, text, sizeof text);
    for (size_t i = 0; i < FIELDS; i++) fields[i] = (uintptr_t)strtoull(next, &next, 0);
    thread->call.number = fields[NUMBER];
    thread->call.first_argument = fields[FIRST_ARGUMENT];
    thread->call.sp = fields[SP];
    thread->call.pc = fields[PC];
}

static void ask(long process, long id) {
    for (size_t i = 0; i < threads.count; i++)
        if (threads.list[i].id == id) return;
    if (id == process && threads.first_has_ended) return;
    if (threads.count == MOST_THREADS || (threads.count == 1 && !install_handler())) {
        threads.all_known = false;
        return;
    }
    struct paused *thread = &threads.list[threads.count++];
    thread->id = id;
    note_call(thread);
    siginfo_t info = {.si_signo = RESERVED_SIGNAL, .si_code = SI_QUEUE};
    info.si_value.sival_ptr = thread;
    system_call(SYS_rt_tgsigqueueinfo, process, id, RESERVED_SIGNAL, &info);
}

/* A /proc of another namespace has other numbers, and so lacks the caller's. */
static void ask_all(long process) {
    struct entry {
        uint64_t inode, offset;
        unsigned short size;
        unsigned char type;
        char name[];
    };
    _Alignas(struct entry) char entries[1024];
    bool saw_self = false;
    long folder = system_call(SYS_openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_CLOEXEC);
    for (long size; (size = system_call(SYS_getdents64, folder, entries, sizeof entries)) > 0;)
        for (char *at = entries; at < entries + size; at += ((struct entry *)at)->size) {
            long id = strtol(((struct entry *)at)->name, NULL, 10);
            saw_self |= id == threads.list->id;
            if (id) ask(process, id);
        }
    system_call(SYS_close, folder);
    threads.all_known &= saw_self;
}

static void await_answers(long process) {
    unsigned waited = 0;
    for (struct paused *thread = threads.list; thread < threads.list + threads.count; thread++) {
        while (thread->state == ASKED) {
            if (system_call(SYS_tgkill, process, thread->id, 0) == -ESRCH) thread->state = GONE;
            if (thread->state != ASKED || waited++ >= PATIENCE_MILLISECONDS) break;
            os_sleep(1);
        }
        threads.all_known &= thread->state != ASKED;
    }
}

/* It stays listed until the process ends. */
static bool first_is_zombie(void) {
    char text[128];
    read_text("/proc/self/stat", text, sizeof text);
    const char *after_name = strrchr(text, ')');
    return after_name && strncmp(after_name, ") Z", 3) == 0;
}

void os_pause_threads(void *room, const void *own_stack) {
    threads.list = room;
    threads.list->id = system_call(SYS_gettid, 0);
    threads.list->state = HELD;
    threads.list->stack = (uintptr_t)own_stack;
    threads.list->record = (uintptr_t)pthread_self();
    threads.count = 1;
    threads.all_known = true;
    if (os_single_threaded()) return;

    /* A thread may start another until it is held. */
    long process = system_call(SYS_getpid, 0);
    threads.first_has_ended = first_is_zombie();
    for (size_t before = 0; before < threads.count && threads.all_known;) {
        before = threads.count;
        ask_all(process);
        await_answers(process);
    }
}

void os_resume_threads(void) {
    threads.resumed = 1;
    if (threads.count > 1) system_call(SYS_futex, &threads.resumed, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

void os_each_saved_registers(os_range_visitor *visit, void *context) {
    for (struct paused *thread = threads.list; thread < threads.list + threads.count; thread++)
        for (size_t i = 0; i < COUNT_OF(thread->registers) && thread->state == HELD; i++)
            visit(thread->registers[i], context);
}

uintptr_t paused_stack_in(uintptr_t start, uintptr_t end) {
    uintptr_t lowest = end;
    for (struct paused *thread = threads.list; thread < threads.list + threads.count; thread++)
        if (thread->state == HELD && thread->stack >= start && thread->stack < lowest)
            lowest = thread->stack;
    return lowest < end ? lowest : 0;
}

bool no_thread_lives_in(uintptr_t start, uintptr_t end) {
    for (struct paused *thread = threads.list; thread < threads.list + threads.count; thread++)
        if (thread->state == HELD && thread->record - start < end - start) return false;
    return threads.all_known;
}

bool first_thread_has_ended(void) { return threads.first_has_ended; }
