/* What the engine's tests share. The engine has one state for the process, so each test runs in a
 * child of a process that has never allocated from it. */
#ifndef TARN_TESTS_ENGINE_H
#define TARN_TESTS_ENGINE_H

#include "support/process.h"

#include "base/bits.h"
#include "os/memory.h"

#include <tarn/malloc.h>

#include <errno.h>
#include <pthread.h>

/* As cmocka_unit_test, for a test that gets a process of its own. */
#define fresh_test(test)                                                                           \
    { .name = #test, .test_func = run_fresh, .initial_state = (void *)(test) }
void run_fresh(void **test);

/* Runs `body` in a child, where a failed assertion aborts, and returns its exit code. */
int run_forked(void (*body)(void **), void **state);

/* Runs `body` on a new thread, and waits until that has ended. */
void *run_on_thread(void *(*body)(void *), void *argument);

/* Makes the calls whose bit `1 << call` is set fail, and counts all of them. */
void fail_os_calls(unsigned calls);
extern _Atomic size_t os_calls[OS_PROTECT + 1];

bool holds_only(const void *start, int byte, size_t size);
void *filled(size_t size, int byte);

/* As TARN_OPTIONS would have set them. */
void use_options(const char *text);

/* What the kernel says of a range. */
size_t bytes_in_core(const void *start, size_t size);
bool is_mapped(const void *address);
bool has_vm_flag(const void *address, const char *flag);

struct census {
    size_t small_blocks;  /* that the program holds */
    size_t cached_blocks; /* in threads' caches */
    size_t survivors;     /* in spans that have been cut again */
    size_t large_blocks, spans, free_runs;
    size_t untagged_pages; /* taken, and put to no use that the engine knows of */
};

/* Checks every invariant of every structure. No other thread may be inside the engine. */
struct census check_heap(void);

/* The same, and that the program holds exactly this many blocks and nothing has been lost. */
void check_heap_holds(size_t blocks);

#endif
