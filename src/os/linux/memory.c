/* Virtual memory on Linux. */
#include "os/memory.h"

#include "os/checker.h"
#include "os/linux/syscall.h"
#include "os/message.h"
#include "os/process.h"

#include <sys/auxv.h>
#include <sys/mman.h>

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
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif
#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

size_t os_page_size;
bool (*os_should_fail)(enum os_call call);

static bool made_to_fail(enum os_call call) {
    ASSERT(!os_hot_locks_held || locks_bypassed);
    return os_should_fail && os_should_fail(call);
}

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

/* Well below the place where the kernel is mapping now, and as random as that is. With 32 bits that
 * is just above the program, and hardly random by itself. */
void *os_open_space(void) {
    char *probe = map(NULL, os_page_size);
    if (!probe) return NULL;
    unmap(probe, os_page_size);
    if (sizeof(void *) < 8) return (void *)((uintptr_t)probe / 8 * 3 + os_random() % (128 * MIB));
    return probe - (uintptr_t)probe / 32;
}

bool os_unmap(void *start, size_t size) {
    return !made_to_fail(OS_UNMAP) && (os_checker_unmap(start, size) || unmap(start, size));
}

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

bool os_purge_lazily(void *start, size_t size) {
    return !made_to_fail(OS_PURGE) && advise(start, size, MADV_FREE);
}

void os_split_huge_page(void *start) {
    if (!made_to_fail(OS_ADVISE)) advise(start, os_page_size, MADV_COLD);
}

void os_prefault(void *start, size_t size) {
    if (!made_to_fail(OS_ADVISE)) advise(start, size, MADV_POPULATE_WRITE);
}

bool os_exclude_from_dumps(void *start, size_t size, bool excluded) {
    return !made_to_fail(OS_ADVISE) && advise(start, size, excluded ? MADV_DONTDUMP : MADV_DODUMP);
}

/* This moves no waiters, but first has the kernel compare the word. A guard page is then
 * an error and not a fault, and every seccomp filter allows futex. */
bool os_word_differs(const void *address, uint32_t value) {
    enum { COMPARE_AND_REQUEUE_PRIVATE = 132 };
    uint32_t unused = 0;
    return system_call(SYS_futex, address, COMPARE_AND_REQUEUE_PRIVATE, 0, 0, &unused, value) ==
           -EAGAIN;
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

/* Asks for one more page in place, which is refused with EFAULT for parts of several mappings. */
static bool is_one_mapping(char *start, size_t size) {
    long result = system_call(SYS_mremap, start, size, size + os_page_size, 0);
    if (result == (long)start) unmap(start + size, os_page_size);
    return result == (long)start || result == -ENOMEM;
}

/* Some kernels unmap the target before they find that they cannot move the source, and another
 * thread's mapping could land there. So every known cause of failure is ruled out first. */
bool os_move(void *from, void *to, size_t size) {
    if (made_to_fail(OS_MOVE) || !is_one_mapping(from, size)) return false;

    /* A move would unlock a locked source, and this harmless advice is refused for one. */
    if (!advise(from, os_page_size, MADV_COLD) || !moving_works()) return false;

    /* The kernel also charges for both ranges and a third while it moves. */
    char *room = map(NULL, size);
    if (!room) return false;
    unmap(room, size);

    if (move(from, to, size)) return true;
    os_map_at(to, size);
    return false;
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
