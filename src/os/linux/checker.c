#include "os/checker.h"

#include "base/bits.h"
#include "os/linux/loader.h"

#include <stdlib.h>
#include <string.h>

__attribute__((weak)) int asan_is_poisoned(const void *) __asm__("__asan_address_is_poisoned");
__attribute__((weak)) void lsan_ignore(const void *) __asm__("__lsan_ignore_object");

/* Valgrind's other tools, which measure the program, leave malloc alone and do not count. */
static int is_memcheck(struct dl_phdr_info *module, size_t size, void *context) {
    (void)size, (void)context;
    return module->dlpi_name && strstr(module->dlpi_name, "/vgpreload_memcheck-");
}

bool os_checker_present(void) {
    enum { UNKNOWN, ABSENT, PRESENT };
    static _Atomic int known;
    if (load_relaxed(&known) == UNKNOWN)
        store_relaxed(&known,
                      asan_is_poisoned || loader_each(is_memcheck, NULL) ? PRESENT : ABSENT);
    return load_relaxed(&known) == PRESENT;
}

/* Later, in a forked child or a sandbox, asking could take system calls. */
__attribute__((constructor(101))) static void ask_early(void) { os_checker_present(); }

void *os_checker_allocate(size_t size, size_t alignment) {
    /* ASan stops the program on a larger request, where Tarn must return NULL. */
    const uint64_t most = sizeof(void *) == 8 ? (uint64_t)1 << 38 : (uint64_t)1 << 30;
    void *block;
    if (size > most || alignment > most) return NULL;
    if (posix_memalign(&block, max_size(alignment, sizeof(void *)), max_size(size, 1))) return NULL;
    /* LeakSanitizer does not look for pointers in Tarn's memory. Memcheck does. */
    if (lsan_ignore) lsan_ignore(block);
    return block;
}

void os_checker_free(void *block) { free(block); }
