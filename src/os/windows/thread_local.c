/* Thread-local variables where gcc only emulates them.
 *
 * Its runtime would allocate each variable, abort if that fails, and free it before the thread's
 * last destructor has run. So base/compiler.h sends the compiler's calls here, and the variables
 * lie in storage that the loader gives each thread for its whole life. */
#include "base/bits.h"
#include "os/message.h"

#include <string.h>
#include <windows.h>

/* What gcc emits for each variable. `place` is ours: an offset in the storage, or 0 until then. */
struct variable {
    uintptr_t size, alignment;
    _Atomic uintptr_t place;
    const void *initial; /* NULL for zeroes */
};

/* The byte before a variable says whether this thread has initialised it. The section's name
 * must sort between the C runtime's $AAA and $ZZZ. */
__attribute__((section(".tls$TARN"), aligned(16))) static char storage[1024] = {0};

extern char _tls_start;
extern unsigned long _tls_index;

static char *own_storage(void) {
    char **modules;
    __asm__("mov %%gs:0x58, %0" : "=r"(modules));
    return modules[_tls_index] + ((uintptr_t)storage - (uintptr_t)&_tls_start);
}

/* Not under a struct lock, which needs a thread-local variable itself. */
static uintptr_t find_place(struct variable *variable) {
    static SRWLOCK lock = SRWLOCK_INIT;
    static uintptr_t used;
    AcquireSRWLockExclusive(&lock);
    if (!variable->place) {
        uintptr_t place = align_up(used + 1, variable->alignment);
        used = place + variable->size;
        if (used > sizeof storage) message_stop("out of thread-local storage");
        variable->place = place;
    }
    ReleaseSRWLockExclusive(&lock);
    return variable->place;
}

static COLD void *first_use(struct variable *variable) {
    char *own = own_storage() + (variable->place ? variable->place : find_place(variable));
    if (variable->initial) memcpy(own, variable->initial, variable->size);
    own[-1] = true;
    return own;
}

void *os_thread_variable(void *description) {
    struct variable *variable = description;
    uintptr_t place = load_relaxed(&variable->place);
    char *own = own_storage() + place;
    return likely(place && own[-1]) ? own : first_use(variable);
}
