/* A vectored handler comes before any other, and passes the exception on by itself. */
#include "os/fault.h"

#include <windows.h>

static const struct fault_watcher *_Atomic watcher;

static LONG NTAPI on_exception(EXCEPTION_POINTERS *exception) {
    const EXCEPTION_RECORD *record = exception->ExceptionRecord;
    const void *address = (const void *)record->ExceptionInformation[1];
    if (record->ExceptionCode == EXCEPTION_ACCESS_VIOLATION && watcher->claims(address))
        watcher->explain(address, exception->ContextRecord);
    return EXCEPTION_CONTINUE_SEARCH;
}

void os_watch_faults(const struct fault_watcher *wanted) {
    if (!watcher && !atomic_exchange(&watcher, wanted))
        AddVectoredExceptionHandler(true, on_exception);
}
