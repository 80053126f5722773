/* glibc guards its list with a lock that fork neither takes nor resets. A child of a process with
 * threads may therefore find it held for ever, and reads the list as a debugger would: without the
 * lock, and ready for any part of it to vanish. */
#include "os/linux/loader.h"

#include "base/bits.h"
#include "os/module.h"
#include "os/peek.h"
#include "os/process.h"
#include "os/report.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>

enum { SMALLEST_PAGE = 4096 };

THREAD_LOCAL bool loader_lock_shunned;

/* If the headers do not say where they are themselves, they are on the file's first page. */
bool loader_program(struct dl_phdr_info *program) {
    uintptr_t headers = getauxval(AT_PHDR);
    *program = (struct dl_phdr_info){.dlpi_name = "",
                                     .dlpi_phdr = (const void *)headers,
                                     .dlpi_phnum = (ElfW(Half))getauxval(AT_PHNUM)};
    for (size_t i = 0; i < program->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &program->dlpi_phdr[i];
        bool is_first_page = part->p_type == PT_LOAD && part->p_offset == 0;
        if (part->p_type != PT_PHDR && !is_first_page) continue;
        program->dlpi_addr =
            (is_first_page ? align_down(headers, SMALLEST_PAGE) : headers) - part->p_vaddr;
        return true;
    }
    return false;
}

/* Set during a walk without the lock, unless there was no descriptor for it. */
static THREAD_LOCAL struct os_peeker *peeker;

static bool read_memory(void *to, uintptr_t from, size_t size) {
    if (peeker) return os_peek(peeker, to, (const void *)from, size);
    memcpy(to, (const void *)from, size);
    return true;
}

bool loader_read(const struct dl_phdr_info *module, void *to, uintptr_t from, size_t size) {
    return read_memory(to, module->dlpi_addr + from, size);
}

#ifdef __GLIBC__
enum { MOST_SEGMENTS = 32, MOST_MODULES = 1 << 16 };

static bool read_name(char name[OS_PATH_SIZE], uintptr_t from) {
    enum { PIECE = 256 }; /* aligned, so that none crosses into another page */
    for (size_t done = 0, size; done < OS_PATH_SIZE - PIECE; done += size) {
        size = PIECE - (from + done) % PIECE;
        if (!read_memory(name + done, from + done, size)) return false;
        if (memchr(name + done, 0, size)) return true;
    }
    return false;
}

/* A library starts at its bias, unless it was linked for an address of its own. */
static uintptr_t first_byte(const struct link_map *entry) {
#ifdef DLFO_EH_SEGMENT_TYPE
    struct dl_find_object found;
    if (_dl_find_object(entry->l_ld, &found) == 0) return (uintptr_t)found.dlfo_map_start;
#endif
    return entry->l_addr;
}

static int visit_entry(const struct link_map *entry, loader_visitor *visit, void *context) {
    char name[OS_PATH_SIZE];
    ElfW(Ehdr) header;
    ElfW(Phdr) segments[MOST_SEGMENTS];
    uintptr_t start = first_byte(entry);
    if (!read_name(name, (uintptr_t)entry->l_name) || !read_memory(&header, start, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return 0;
    struct dl_phdr_info module = {.dlpi_addr = entry->l_addr,
                                  .dlpi_name = name,
                                  .dlpi_phdr = segments,
                                  .dlpi_phnum =
                                      (ElfW(Half))min_size(header.e_phnum, MOST_SEGMENTS)};
    if (!read_memory(segments, start + header.e_phoff, module.dlpi_phnum * sizeof *segments))
        return 0;
    return visit(&module, sizeof module, context);
}

static int walk(loader_visitor *visit, void *context) {
    struct dl_phdr_info program;
    int result = loader_program(&program) ? visit(&program, sizeof program, context) : 0;
    struct link_map entry = {.l_next = _r_debug.r_map ? _r_debug.r_map->l_next : NULL};
    for (size_t count = 0; !result && entry.l_next && count < MOST_MODULES; count++) {
        if (!read_memory(&entry, (uintptr_t)entry.l_next, sizeof entry)) break;
        result = visit_entry(&entry, visit, context);
    }
    return result;
}

static unsigned long first_process;

__attribute__((constructor(101))) static void note_process(void) {
    first_process = os_process_id();
}

int loader_each(loader_visitor *visit, void *context) {
    if (os_single_threaded() ||
        (!loader_lock_shunned && (!first_process || os_process_id() == first_process)))
        return dl_iterate_phdr(visit, context);
    struct os_peeker own, *outer = peeker;
    if (!outer && os_peeker_open(&own) == 0) peeker = &own;
    int result = walk(visit, context);
    if (peeker == &own) os_peeker_close(&own);
    peeker = outer;
    return result;
}
#else
/* musl's fork takes the loader's lock. */
int loader_each(loader_visitor *visit, void *context) { return dl_iterate_phdr(visit, context); }
#endif
