#include "os/checker.h"

#include "base/bits.h"
#include "os/linux/loader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define IF_PRESENT(symbol) __asm__(symbol) __attribute__((weak))

/* By these names a sanitizer's malloc is reached even where Tarn's comes first. */
int sanitizer_memalign(void **, size_t, size_t) IF_PRESENT("__interceptor_posix_memalign");
void sanitizer_free(void *) IF_PRESENT("__interceptor_free");
int sanitizer_munmap(void *, size_t) IF_PRESENT("__interceptor_munmap");
void lsan_ignore(const void *) IF_PRESENT("__lsan_ignore_object");
void tsan_acquire(void *) IF_PRESENT("__tsan_acquire");
void tsan_release(void *) IF_PRESENT("__tsan_release");
void tsan_benign_race(const char *file, int line, const void *start, size_t size, const char *why)
    IF_PRESENT("AnnotateBenignRaceSized");

#ifndef __has_feature
#define __has_feature(feature) 0 // NOLINT(bugprone-reserved-identifier)
#endif

#if defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
enum { BUILT_WITH_TSAN = true };
#else
enum { BUILT_WITH_TSAN = false };
#endif

#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
enum { BUILT_WITH_ASAN = true };
#else
enum { BUILT_WITH_ASAN = false };
#endif

static bool has_sanitizer(void) { return sanitizer_memalign && !BUILT_WITH_TSAN; }

bool os_checker_is_blind(void) { return has_sanitizer() && !BUILT_WITH_ASAN; }

/* Valgrind's other tools, which measure the program, leave malloc alone and do not count. */
static int is_memcheck(struct dl_phdr_info *module, size_t size, void *context) {
    (void)size, (void)context;
    return module->dlpi_name && strstr(module->dlpi_name, "/vgpreload_memcheck-");
}

bool os_checker_present(void) {
    enum { UNKNOWN, ABSENT, PRESENT };
    static _Atomic int known;
    if (load_relaxed(&known) == UNKNOWN)
        store_relaxed(&known, has_sanitizer() || loader_each(is_memcheck, NULL) ? PRESENT : ABSENT);
    return load_relaxed(&known) == PRESENT;
}

/* Later, in a forked child or a sandbox, asking could take system calls. */
__attribute__((constructor(101))) static void ask_early(void) { os_checker_present(); }

void *os_checker_allocate(size_t size, size_t alignment, bool owned) {
    /* A sanitizer stops the program on a larger request, where Tarn must return NULL. */
    const uint64_t most = sizeof(void *) == 8 ? (uint64_t)1 << 33 : (uint64_t)1 << 30;
    void *block;
    if (size > most || alignment > most) return NULL;
    if ((has_sanitizer() ? sanitizer_memalign : posix_memalign)(
            &block, max_size(alignment, sizeof(void *)), max_size(size, 1)))
        return NULL;
    /* LeakSanitizer cannot see the owner's list of its objects. Memcheck can. */
    if (owned && lsan_ignore) lsan_ignore(block);
    return block;
}

void os_checker_free(void *block) { (has_sanitizer() ? sanitizer_free : free)(block); }

void os_checker_ignore_races(const void *start, size_t size) {
    if (os_checker_is_blind() && tsan_benign_race)
        tsan_benign_race(__FILE__, __LINE__, start, size, "Tarn's records");
}

void os_checker_note_free(void *object) {
    if (os_checker_is_blind() && tsan_release) tsan_release(object);
}

void os_checker_note_reuse(void *object) {
    if (os_checker_is_blind() && tsan_acquire) tsan_acquire(object);
}

bool os_checker_unmap(void *start, size_t size) {
    if (!tsan_acquire || !sanitizer_munmap) return false;
    int saved = errno;
    bool unmapped = sanitizer_munmap(start, size) == 0;
    errno = saved;
    return unmapped;
}
