/* Committed memory. Other threads are not held: when a DLL's exit handler runs they have ended. */
#include "os/roots.h"

#include <windows.h>

static const char *stack_in_use;

const void *os_stack_after_main(void) { return NULL; }

void os_pause_threads(void *room, const void *own_stack) {
    (void)room;
    stack_in_use = own_stack;
}

void os_resume_threads(void) {}

void os_each_saved_registers(os_range_visitor *visit, void *context) { (void)visit, (void)context; }

int os_each_mapping(os_range_visitor *visit, void *context) {
    const DWORD writable =
        PAGE_READWRITE | PAGE_WRITECOPY | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY;
    MEMORY_BASIC_INFORMATION region;
    for (const char *end = NULL; VirtualQuery(end, &region, sizeof region);) {
        const char *start = region.BaseAddress;
        end = start + region.RegionSize;
        if (stack_in_use >= start && stack_in_use < end) start = stack_in_use;
        if (region.State == MEM_COMMIT && region.Protect & writable &&
            !(region.Protect & (PAGE_GUARD | PAGE_NOCACHE | PAGE_WRITECOMBINE)))
            visit((struct os_range){start, (size_t)(end - start)}, context);
    }
    return 0;
}

/* Pages leave the working set at any time. */
bool os_has_swapped(void) { return true; }

bool os_stack_described_at(struct os_peeker *peeker, uintptr_t address, uintptr_t lowest,
                           struct os_stack *stack) {
    (void)peeker, (void)address, (void)lowest, (void)stack;
    return false;
}
