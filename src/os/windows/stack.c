/* Call stacks on Windows, from the unwind tables that every function but a leaf has. */
#include "os/stack.h"

#include "os/windows/module.h"

extern IMAGE_DOS_HEADER __ImageBase;

/* Turns the registers of a frame into those of its caller. */
static bool unwind(CONTEXT *registers, bool may_be_leaf) {
    DWORD64 base, frame;
    void *handler_data;
    RUNTIME_FUNCTION *function = RtlLookupFunctionEntry(registers->Rip, &base, NULL);
    if (function) {
        RtlVirtualUnwind(UNW_FLAG_NHANDLER, base, registers->Rip, function, registers,
                         &handler_data, &frame, NULL);
    } else if (may_be_leaf) {
        registers->Rip = *(DWORD64 *)registers->Rsp;
        registers->Rsp += sizeof(DWORD64);
    }
    return (function || may_be_leaf) && registers->Rip;
}

static bool is_in_own_dll(DWORD64 address) {
    HMODULE own = (HMODULE)&__ImageBase;
    return module_at((void *)address) == own && own != GetModuleHandleW(NULL);
}

NOINLINE size_t os_stack_capture(void **frames, size_t most) {
    CONTEXT registers;
    size_t count = 0;
    RtlCaptureContext(&registers);
    while (count < most && unwind(&registers, false))
        if (count || !is_in_own_dll(registers.Rip)) frames[count++] = (void *)registers.Rip;
    return count;
}

/* One is added to the instruction's address, so that it reads like a return address. */
size_t os_stack_capture_interrupted(const void *context, void **frames, size_t most) {
    CONTEXT registers = *(const CONTEXT *)context;
    size_t count = 0;
    if (most) frames[count++] = (char *)registers.Rip + 1;
    while (count < most && unwind(&registers, count == 1)) frames[count++] = (void *)registers.Rip;
    return count;
}

uint32_t os_stack_number(const void *frame, os_stack_numberer *number_of) {
    (void)frame;
    void *frames[STACK_NUMBERED_DEPTH];
    return number_of(frames, os_stack_capture(frames, STACK_NUMBERED_DEPTH));
}
