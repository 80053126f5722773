/* Virtual memory on Linux. */
#include "os/memory.h"

#include "os/linux/syscall.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>

#ifdef SYS_mmap2
#define SYS_MAP SYS_mmap2
#else
#define SYS_MAP SYS_mmap
#endif
#ifndef MAP_FIXED_NOREPLACE
#define MAP_FIXED_NOREPLACE 0x100000
#endif
#ifndef MADV_COLD
#define MADV_COLD 20
#endif
#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

size_t os_page_size;
bool (*os_should_fail)(enum os_call call);

static bool made_to_fail(enum os_call call) { return os_should_fail && os_should_fail(call); }

static bool advise(void *start, size_t size, int advice) {
    return system_call(SYS_madvise, start, size, advice) == 0;
}

static bool unmap(void *start, size_t size) { return system_call(SYS_munmap, start, size) == 0; }

/* Without MAP_NORESERVE, so that the kernel refuses a size that it could never back. Old kernels
 * take `start` as a mere hint. */
static char *map(void *start, size_t size) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (start ? MAP_FIXED_NOREPLACE : 0);
    long result = system_call(SYS_MAP, start, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    return system_call_failed(result) ? NULL : (char *)result;
}

void os_memory_start(void) { os_page_size = getauxval(AT_PAGESZ); }

void *os_map(size_t size, size_t alignment) {
    size_t slack = alignment > os_page_size ? alignment - os_page_size : 0;
    if (size + slack < size || made_to_fail(OS_MAP)) return NULL;
    char *mapping = map(NULL, size + slack);
    if (!mapping) return NULL;

    /* The kernel maps downwards, so the highest aligned place adjoins the mapping before. */
    size_t after = slack ? (uintptr_t)(mapping + slack) & (alignment - 1) : 0;
    char *start = mapping + slack - after;
    if (after) unmap(start + size, after);
    if (start > mapping) unmap(mapping, (size_t)(start - mapping));
    advise(start, size, MADV_NOHUGEPAGE);
    return start;
}

bool os_map_at(void *start, size_t size) {
    if (made_to_fail(OS_MAP)) return false;
    char *mapping = map(start, size);
    if (mapping == start) advise(start, size, MADV_NOHUGEPAGE);
    if (mapping != start && mapping) unmap(mapping, size);
    return mapping == start;
}

/* Well below the place where the kernel is mapping now, and as random as that is. */
void *os_open_space(void) {
    if (sizeof(void *) < 8) return NULL;
    char *probe = map(NULL, os_page_size);
    if (!probe) return NULL;
    unmap(probe, os_page_size);
    return probe - (uintptr_t)probe / 128;
}

bool os_unmap(void *start, size_t size) { return !made_to_fail(OS_UNMAP) && unmap(start, size); }

/* Some emulators accept the advice and ignore it. */
static bool purge_and_check(void *start, size_t size) {
    volatile char *witness = start;
    char before = *witness;
    *witness = 1;
    if (advise(start, size, MADV_DONTNEED) && !*witness)
        return advise(start, os_page_size, MADV_DONTNEED);
    *witness = before;
    return false;
}

bool os_purge(void *start, size_t size) {
    static _Atomic bool trusted;
    if (made_to_fail(OS_PURGE)) return false;
    if (load_relaxed(&trusted)) return advise(start, size, MADV_DONTNEED);
    if (!purge_and_check(start, size)) return false;
    store_relaxed(&trusted, true);
    return true;
}

static bool move(void *from, void *to, size_t size) {
    int flags = MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP;
    return system_call(SYS_mremap, from, size, size, flags, to) == (long)to;
}

/* Old kernels cannot keep the source mapped. QEMU forgets that it is, and no longer purges it. */
static bool moving_works(void) {
    enum { UNKNOWN, YES, NO };
    static _Atomic int answer;
    char *probe = load_relaxed(&answer) == UNKNOWN ? map(NULL, 2 * os_page_size) : NULL;
    if (probe) {
        bool works =
            move(probe, probe + os_page_size, os_page_size) && purge_and_check(probe, os_page_size);
        unmap(probe, 2 * os_page_size);
        store_relaxed(&answer, works ? YES : NO);
    }
    return load_relaxed(&answer) == YES;
}

/* Some kernels unmap the target before they find that they cannot move the source, and another
 * thread's mapping could land there. So first ask for something impossible that is refused with
 * ENOMEM only if the source is a single mapping: to grow all but its last page in place. */
bool os_move(void *from, void *to, size_t size) {
    if (made_to_fail(OS_MOVE)) return false;
    size_t body = size - os_page_size;
    if (system_call(SYS_mremap, from, body, size, 0) != -ENOMEM) return false;

    /* A move would unlock a locked source, and this harmless advice is refused for one. */
    if (!advise(from, os_page_size, MADV_COLD) || !moving_works()) return false;

    /* The kernel also charges for both ranges and a third while it moves. */
    char *room = map(NULL, body);
    if (!room) return false;
    unmap(room, body);

    if (!move(from, to, body)) {
        os_map_at(to, body);
        return false;
    }
    __builtin_memcpy((char *)to + body, (char *)from + body, os_page_size);
    __builtin_memset((char *)from + body, 0, os_page_size);
    return true;
}

bool os_advise_huge(void *start, size_t size, bool huge) {
    return !made_to_fail(OS_ADVISE) && advise(start, size, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

/* Reading /sys could be forbidden by now, and the size follows from the page table's shape. */
size_t os_huge_page_size(void) {
    return advise(NULL, 0, MADV_HUGEPAGE) ? os_page_size / sizeof(uint64_t) * os_page_size : 0;
}

bool os_protect(void *start, size_t size, bool accessible) {
    int access = accessible ? PROT_READ | PROT_WRITE : PROT_NONE;
    return !made_to_fail(OS_PROTECT) && system_call(SYS_mprotect, start, size, access) == 0;
}

/* An emulator of large pages answers in its host's, and would overrun `pages`. */
bool os_resident(void *start, size_t size, unsigned char *pages) {
    if (os_page_size == 4 * KIB) return system_call(SYS_mincore, start, size, pages) == 0;
    for (size_t offset = 0; offset < size; offset += os_page_size)
        if (system_call(SYS_mincore, (char *)start + offset, 1, pages++) != 0) return false;
    return true;
}

size_t os_page_faults(void) {
    enum { WHOLE_PROCESS = 0, MINOR_FAULTS = 8 };
    long usage[18] = {0}; /* the kernel's struct rusage, which the C library's need not match */
    system_call(SYS_getrusage, WHOLE_PROCESS, usage);
    return (size_t)usage[MINOR_FAULTS];
}

static bool is_unlimited(int resource) {
    uint64_t limits[2] = {0};
    system_call(SYS_prlimit64, 0, resource, NULL, limits);
    return limits[0] == UINT64_MAX;
}

bool os_addresses_are_plentiful(void) {
    return sizeof(void *) == 8 && is_unlimited(RLIMIT_AS) && is_unlimited(RLIMIT_DATA);
}
