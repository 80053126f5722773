/* Where a process keeps pointers: its mappings, and its threads' stacks and registers. This is for
 * the exit, and for one use. Nothing here allocates, but errno may change. */
#ifndef TARN_OS_ROOTS_H
#define TARN_OS_ROOTS_H

#include "os/module.h"
#include "os/peek.h"

typedef void os_range_visitor(struct os_range range, void *context);

/* From an exit handler: where the stack is in use from, if main has returned and so left nothing of
 * the program's on it or in a register. Otherwise NULL. */
const void *os_stack_after_main(void);

/* Holds the other threads still, as far as the system allows, and they notice nothing. The caller's
 * stack is in use from `own_stack` up, with its registers. `room` is zeroed, and is never freed. */
#define OS_PAUSE_ROOM (2 * MIB)
void os_pause_threads(void *room, const void *own_stack);
void os_resume_threads(void);

/* The rest is for the time between those two. */

void os_each_saved_registers(os_range_visitor *visit, void *context);

/* Visits the mappings in which the program may have stored something, without the unused part of
 * the first thread's stack. Parts of them may be unreadable. Returns 0 or an error number. */
int os_each_mapping(os_range_visitor *visit, void *context);

/* Whether a page that is not resident may hold something. */
bool os_has_swapped(void);

/* Other threads' stacks look like any mapping, and the C library keeps those of ended threads for
 * reuse. But near the top of each is a record, with the stack's start and size in adjacent words.
 * The first function is a quick test of any two words. The second confirms it, given the
 * lowest address of their mapping. */
static inline bool os_may_describe_stack(uintptr_t address, uintptr_t start, uintptr_t size) {
    return (start | size) % (4 * KIB) == 0 && start < address && start + size - address < MIB;
}

struct os_stack {
    struct os_range unused;
    /* Of an ended thread's record: where the C library still points to its table of thread storage,
     * at OS_STORAGE_TABLE_OFFSET. All else in it is stale. */
    struct os_range record;
};
enum { OS_STORAGE_TABLE_OFFSET = 2 * sizeof(void *) };
bool os_stack_described_at(struct os_peeker *peeker, uintptr_t address, uintptr_t lowest,
                           struct os_stack *stack);

#endif
