/* A malloc that prints the stack of the first allocation after each probe_next(), and the loaded
 * modules on probe_modules(). The tests make snapshots with real addresses from them. */
#include <execinfo.h>
#include <link.h>
#include <stdio.h>

void *__libc_malloc(size_t size);

static const char *pending;

void probe_next(const char *label) { pending = label; }

void *malloc(size_t size) {
    const char *label = pending;
    pending = NULL;
    if (label) {
        void *stack[64];
        int depth = backtrace(stack, 64);
        printf("site %s", label);
        for (int i = 0; i < depth; i++) printf(" %p", stack[i]);
        putchar('\n');
    }
    return __libc_malloc(size);
}

static int print_module(struct dl_phdr_info *module, size_t size, void *context) {
    (void)size, (void)context;
    size_t start = (size_t)-1, end = 0;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD) continue;
        if (segment->p_vaddr < start) start = segment->p_vaddr;
        end = segment->p_vaddr + segment->p_memsz;
    }
    size_t bias = module->dlpi_addr;
    printf("module 0x%zx 0x%zx 0x%zx %s\n", bias, bias + start, bias + end, module->dlpi_name);
    return 0;
}

void probe_modules(void) { dl_iterate_phdr(print_module, NULL); }
