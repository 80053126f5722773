/* The system's virtual memory. Nothing here allocates or changes errno. Addresses and sizes are
 * multiples of the OS page. */
#ifndef TARN_OS_MEMORY_H
#define TARN_OS_MEMORY_H

#include "base/compiler.h"

/* Set by os_memory_start. */
extern INTERNAL size_t os_page_size;

void os_memory_start(void);

/* Maps zeroed, writable memory without huge pages, or returns NULL. */
void *os_map(size_t size, size_t alignment);

/* The same at exactly `start`. Fails if anything is there. */
bool os_map_at(void *start, size_t size);

/* An address with much free space above it, or NULL if the system cannot tell. */
void *os_open_space(void);

/* On failure the range stays mapped, with its contents. It may cover parts of several mappings. */
bool os_unmap(void *start, size_t size);

/* Gives the memory back and keeps the addresses. Only on success do they read as zero. */
bool os_purge(void *start, size_t size);

/* Lets the system take the memory when it needs some. Until it is written again, each page reads as
 * before or as zero. */
bool os_purge_lazily(void *start, size_t size);

/* Breaks up the huge page that holds this free OS page. Purging a part of a whole one would lower
 * the RSS and free nothing. */
void os_split_huge_page(void *start);

/* Makes the range resident, at less cost than a fault for each page. */
void os_prefault(void *start, size_t size);

/* Whether the range is left out of core dumps. */
bool os_exclude_from_dumps(void *start, size_t size, bool excluded);

/* Whether the aligned word at any address can be read and is not `value`. It never faults. */
bool os_word_differs(const void *address, uint32_t value);

/* Moves the contents of `from` to `to` without copying, after which `from` reads as zero and `to`
 * has lost its huge-page advice. It fails unless `from` is one of the kernel's mappings. On failure
 * `from` is intact and `to` is mapped. */
bool os_move(void *from, void *to, size_t size);

/* Whether the range should be backed by huge pages from now on. Those it has, it keeps. */
bool os_advise_huge(void *start, size_t size, bool huge);

/* The size of a transparent huge page, or 0 if there are none or the system does not say. */
size_t os_huge_page_size(void);

/* Makes any access to the range fault, or allows access again. */
bool os_protect(void *start, size_t size, bool accessible);

/* Sets the low bit of one byte for each OS page that is in memory, and clears it for the rest. */
bool os_resident(void *start, size_t size, unsigned char *pages);

/* For tests: when set, it is asked before each call above, and may make that call fail. */
enum os_call { OS_MAP, OS_UNMAP, OS_PURGE, OS_MOVE, OS_ADVISE, OS_PROTECT };
extern INTERNAL bool (*os_should_fail)(enum os_call call);

/* For the checked build: how many locks this thread holds that others need in order to allocate.
 * None may be held across a call above. */
extern INTERNAL THREAD_LOCAL unsigned os_hot_locks_held;

#endif
