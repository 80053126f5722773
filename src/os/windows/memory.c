/* Virtual memory on Windows.
 *
 * Windows releases only whole reservations, and takes no call that covers two. So to map is to
 * commit, to unmap is to decommit, and no two reservations have mapped pages side by side:
 *
 *     the open space:   one reservation for the heap to grow in, made once and kept
 *     any other:        | struct reservation | slack | mapping | slack |
 */
#include "os/memory.h"

#include "base/bits.h"
#include "os/message.h"

#include <string.h>
#include <windows.h>

#include <psapi.h>

struct reservation {
    _Atomic size_t mapped; /* bytes; it is released with the last of them */
};

size_t os_page_size;
bool (*os_should_fail)(enum os_call call);

static char *_Atomic open_space;
static size_t open_space_size;

/* Committing succeeds on pages that are committed already, so os_map_at must look first. It holds
 * this alone, to keep out other claims, and purges, whose pages look vacant for a moment. */
static SRWLOCK vacancy_lock = SRWLOCK_INIT;

static bool made_to_fail(enum os_call call) { return os_should_fail && os_should_fail(call); }

static bool commit(void *start, size_t size) {
    return VirtualAlloc(start, size, MEM_COMMIT, PAGE_READWRITE) != NULL;
}

static bool in_open_space(const void *start, size_t size) {
    size_t offset = (uintptr_t)start - (uintptr_t)open_space;
    return open_space && offset < open_space_size && size <= open_space_size - offset;
}

/* No process can commit more than the system's limit. Twice that leaves room for holes. */
void os_memory_start(void) {
    SYSTEM_INFO system;
    GetSystemInfo(&system);
    os_page_size = system.dwPageSize;

    MEMORYSTATUSEX status = {.dwLength = sizeof status};
    if (GlobalMemoryStatusEx(&status))
        open_space_size = align_up(2 * (size_t)status.ullTotalPageFile + 1024 * MIB, 1024 * MIB);
}

void *os_map(size_t size, size_t alignment) {
    alignment = max_size(alignment, os_page_size);
    if (size + alignment < size || made_to_fail(OS_MAP)) return NULL;
    struct reservation *reservation =
        VirtualAlloc(NULL, size + alignment, MEM_RESERVE, PAGE_NOACCESS);
    if (!reservation) return NULL;

    void *start = (void *)align_up((uintptr_t)(reservation + 1), alignment);
    if (!commit(start, size) || !commit(reservation, sizeof *reservation)) {
        VirtualFree(reservation, 0, MEM_RELEASE);
        return NULL;
    }
    store_relaxed(&reservation->mapped, size);
    return start;
}

bool os_map_at(void *start, size_t size) {
    if (made_to_fail(OS_MAP) || !in_open_space(start, size)) return false;
    MEMORY_BASIC_INFORMATION region;
    AcquireSRWLockExclusive(&vacancy_lock);
    bool mapped = VirtualQuery(start, &region, sizeof region) && region.State == MEM_RESERVE &&
                  region.RegionSize >= size && commit(start, size);
    ReleaseSRWLockExclusive(&vacancy_lock);
    return mapped;
}

/* Some way into the reservation, so that the caller may round it down. */
void *os_open_space(void) {
    if (!open_space && open_space_size) {
        char *none = NULL, *made = VirtualAlloc(NULL, open_space_size, MEM_RESERVE, PAGE_NOACCESS);
        if (!made) return NULL;
        if (!atomic_compare_exchange_strong(&open_space, &none, made))
            VirtualFree(made, 0, MEM_RELEASE);
    }
    return open_space ? open_space + 256 * MIB : NULL;
}

bool os_unmap(void *start, size_t size) {
    if (made_to_fail(OS_UNMAP) || !VirtualFree(start, size, MEM_DECOMMIT)) return false;
    MEMORY_BASIC_INFORMATION region;
    if (!in_open_space(start, size) && VirtualQuery(start, &region, sizeof region)) {
        struct reservation *reservation = region.AllocationBase;
        if (atomic_fetch_sub(&reservation->mapped, size) == size)
            VirtualFree(reservation, 0, MEM_RELEASE);
    }
    return true;
}

/* Only decommitting both frees pages and zeroes them. Someone else may take their share of the
 * commit limit in that instant, and there is no way back but to wait for it. */
static bool recommit(void *start, size_t size) {
    enum { PATIENCE_MS = 30000, NAP_MS = 10 };
    AcquireSRWLockShared(&vacancy_lock);
    bool purged = VirtualFree(start, size, MEM_DECOMMIT);
    for (unsigned waited = 0; purged && !commit(start, size); waited += NAP_MS) {
        if (waited > PATIENCE_MS)
            message_stop("the system has no memory for %zu bytes that the heap holds", size);
        Sleep(NAP_MS);
    }
    ReleaseSRWLockShared(&vacancy_lock);
    return purged;
}

/* A freed record of metadata may still be read (see lock_release), so a slab's worth is never
 * decommitted. Unlocking pages that are not locked takes them out of the working set. */
bool os_purge(void *start, size_t size) {
    if (made_to_fail(OS_PURGE)) return false;
    if (size > 64 * KIB || in_open_space(start, size)) return recommit(start, size);
    DWORD before;
    if (!VirtualProtect(start, size, PAGE_READWRITE, &before)) return false;
    memset(start, 0, size);
    VirtualUnlock(start, size);
    return true;
}

bool os_purge_lazily(void *start, size_t size) {
    return !made_to_fail(OS_PURGE) && VirtualAlloc(start, size, MEM_RESET, PAGE_READWRITE);
}

/* There are no huge pages to split or to earn, and a dump holds what its writer chooses. */
void os_split_huge_page(void *start) { (void)start; }
void os_prefault(void *start, size_t size) { (void)start, (void)size; }

bool os_exclude_from_dumps(void *start, size_t size, bool excluded) {
    (void)start, (void)size;
    return !excluded;
}

bool os_word_differs(const void *address, uint32_t value) {
    (void)address, (void)value;
    return false;
}

bool os_move(void *from, void *to, size_t size) {
    (void)from, (void)to, (void)size;
    return false;
}

/* Large pages need a privilege, and cannot be purged. */
bool os_advise_huge(void *start, size_t size, bool huge) {
    (void)start, (void)size;
    return !huge;
}

size_t os_huge_page_size(void) { return 0; }

bool os_protect(void *start, size_t size, bool accessible) {
    DWORD before;
    return !made_to_fail(OS_PROTECT) &&
           VirtualProtect(start, size, accessible ? PAGE_READWRITE : PAGE_NOACCESS, &before);
}

bool os_resident(void *start, size_t size, unsigned char *pages) {
    for (size_t offset = 0; offset < size; offset += os_page_size) {
        PSAPI_WORKING_SET_EX_INFORMATION page = {.VirtualAddress = (char *)start + offset};
        if (!QueryWorkingSetEx(GetCurrentProcess(), &page, sizeof page)) return false;
        *pages++ = page.VirtualAttributes.Valid;
    }
    return true;
}
