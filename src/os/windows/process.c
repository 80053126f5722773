/* The process and its threads on Windows. The C runtime's malloc is never Tarn's here. */
#include "os/process.h"

#include <stdlib.h>
#include <windows.h>

BOOLEAN NTAPI RtlDllShutdownInProgress(void);

const char *os_environment(const char *name) { return getenv(name); }

/* A DLL cannot refer to what a program may or may not define, so the program exports it. */
const char *os_default_options(void) {
    const char **text = (void *)GetProcAddress(GetModuleHandleA(NULL), "tarn_default_options");
    return text ? *text : NULL;
}

int os_signal_named(const char *name) {
    (void)name;
    return 0;
}

unsigned os_cpu_count(void) {
    DWORD count = GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
    return count ? count : 1;
}

unsigned os_thread_count(void) { return 0; }

uintptr_t os_random(void) {
    LARGE_INTEGER now;
    QueryPerformanceCounter(&now);
    return ((uintptr_t)now.QuadPart ^ (uintptr_t)&now) * UINT64_C(0x9e3779b97f4a7c15);
}

uint32_t os_milliseconds(void) { return GetTickCount(); }

void os_sleep(unsigned milliseconds) { Sleep(milliseconds); }

/* An exiting process kills its other threads before the destructors of its DLLs run. A lock that
 * one of them held would be waited for forever. */
void os_wait(_Atomic uint32_t *word, uint32_t value, unsigned milliseconds) {
    if (RtlDllShutdownInProgress())
        locks_bypassed = true;
    else
        WaitOnAddress((void *)word, &value, sizeof value, milliseconds);
}

void os_wake_one(_Atomic uint32_t *word) { WakeByAddressSingle((void *)word); }

static void (*_Atomic exit_hook)(void);
static THREAD_LOCAL bool watched;

static void NTAPI on_thread_event(void *module, DWORD event, void *reserved) {
    (void)module, (void)reserved;
    if (event == DLL_THREAD_DETACH && watched && exit_hook) exit_hook();
}

/* The loader calls these in the order of their sections' names, for every thread however it was
 * made. The C runtime's, which run thread-local destructors, come earlier. */
__attribute__((section(".CRT$XLY"), used)) static const PIMAGE_TLS_CALLBACK thread_callback =
    on_thread_event;

/* The module is pinned, since threads and blocks may outlive a FreeLibrary. */
void os_thread_on_exit(void (*hook)(void)) {
    HMODULE module;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                       (const void *)&thread_callback, &module);
    exit_hook = hook;
}

void os_thread_watch(void) { watched = true; }

static DWORD WINAPI run_body(void *body) {
    ((void (*)(void))body)();
    return 0;
}

bool os_thread_start(void (*body)(void)) {
    HANDLE thread = CreateThread(NULL, 0, run_body, (void *)body, 0, NULL);
    return thread && CloseHandle(thread);
}

void os_thread_name(const char *name) { (void)name; }

void os_watch_forks(void) {}
void os_forks_hold(void) {}
void os_forks_release(void) {}

void os_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    (void)before, (void)in_parent, (void)in_child;
}
