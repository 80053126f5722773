/* The model test of the fixed heap on a bare Cortex-M: a vector table, the two functions that the
 * heap imports, and semihosting to print and exit. With COUNT_PATHS it runs the longest paths. */
#include "fixed/model.h"

enum { SYS_WRITE0 = 0x04, SYS_EXIT = 0x18, EXIT_PASSED = 0x20026, EXIT_FAILED = 0x20023 };

extern char stack_top[];
static unsigned char memory[HEAP_BYTES + 8];

void *memcpy(void *restrict to, const void *restrict from, size_t size) {
    for (size_t i = 0; i < size; i++) ((char *)to)[i] = ((const char *)from)[i];
    return to;
}

void *memset(void *to, int byte, size_t size) {
    for (size_t i = 0; i < size; i++) ((char *)to)[i] = (char)byte;
    return to;
}

static void semihost(unsigned operation, uintptr_t argument) {
    register unsigned r0 __asm__("r0") = operation;
    register uintptr_t r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
}

static void fail(const char *message) {
    semihost(SYS_WRITE0, (uintptr_t)message);
    semihost(SYS_EXIT, EXIT_FAILED);
}

static void run_model(size_t offset, size_t size, unsigned buffers, bool guards) {
    int line = model_run(memory + offset, size, buffers, guards, (uint32_t)(size + offset), 2000);
    if (!line) return;
    char message[] = "model.c:000: false\n";
    for (char *digit = message + 10; line; line /= 10) *digit-- = (char)('0' + line % 10);
    fail(message);
}

static void on_fault(void) { fail("the processor faulted\n"); }

void on_reset(void) {
    if (COUNT_PATHS) {
        if (!paths_run(memory, HEAP_BYTES, 2000)) fail("the longest paths failed\n");
    } else {
        for (int guards = 0; guards < 2; guards++) {
            run_model(1, 4096, 1, guards);
            run_model(6, HEAP_BYTES, 3, guards);
        }
    }
    semihost(SYS_EXIT, EXIT_PASSED);
}

__attribute__((section(".vectors"), used)) static const struct {
    char *stack;
    void (*reset)(void), (*non_maskable)(void), (*hard_fault)(void);
} vectors = {stack_top, on_reset, on_fault, on_fault};
