/* The process and its threads. Nothing here allocates, except where it says so. */
#ifndef TARN_OS_PROCESS_H
#define TARN_OS_PROCESS_H

#include "base/compiler.h"

#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#define os_single_threaded() __libc_single_threaded
#else
#define os_single_threaded() false
#endif

/* Set while this thread holds every lock, as across fork, or is about to abort. Taking and
 * releasing then do nothing, so that fork handlers and signal handlers can allocate. */
extern INTERNAL THREAD_LOCAL bool locks_bypassed;

/* The value of an environment variable, or NULL. A setuid program has none. */
const char *os_environment(const char *name);

/* The program's tarn_default_options, or NULL. */
const char *os_default_options(void);

/* The number of a signal such as USR2, SIGUSR2 or RTMIN+1 that is fit for requests, or 0. */
int os_signal_named(const char *name);

void os_write_error(const char *text, size_t length);

unsigned os_cpu_count(void);

/* How many threads of the process have not ended, or 0 if the system does not say. */
unsigned os_thread_count(void);

/* A number that differs from one process to the next. It is no secret. */
uintptr_t os_random(void);

/* A cheap, coarse clock that wraps. Programs wrap the C library's clock with code that allocates,
 * so the caller holds no lock and is ready to be entered again. */
uint32_t os_milliseconds(void);

void os_sleep(unsigned milliseconds);

/* Sleeps while `*word` is `value`, for at most that long. May return early. */
void os_wait(_Atomic uint32_t *word, uint32_t value, unsigned milliseconds);
void os_wake_one(_Atomic uint32_t *word);

/* Names the function that runs in each thread that has called os_thread_watch, when it ends. */
void os_thread_on_exit(void (*hook)(void));

/* May allocate. */
void os_thread_watch(void);

/* Starts a detached thread that takes no signals. Allocates. */
bool os_thread_start(void (*body)(void));

/* Names this thread for tools such as ps, where the system can. */
void os_thread_name(const char *name);

/* Takes Tarn's place among the fork handlers, if it has none yet. Those that are registered later
 * run before Tarn locks anything. Allocates, and may not be called from inside malloc. */
void os_watch_forks(void);

/* Forks by other threads wait between these two calls, which nest. */
void os_forks_hold(void);
void os_forks_release(void);

/* Calls os_watch_forks, and adds to what happens at that place: `before` newest first, with the C
 * library's stream list locked, and the others oldest first. Any may be NULL. */
void os_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

#endif
