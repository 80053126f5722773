/* Loaded modules on Linux. */
#include "os/module.h"

#include "base/bits.h"
#include "os/linux/loader.h"
#include "os/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static bool starts_with_any(const char *text, const char *const *prefixes) {
    while (*prefixes && strncmp(text, *prefixes, strlen(*prefixes)) != 0) prefixes++;
    return *prefixes;
}

static enum module_kind kind_of(const char *path) {
    static const char *const loaders[] = {"ld-linux", "ld-2.", NULL};
    static const char *const runtimes[] = {
        "libc.so",   "libc-2.",     "ld-musl",      "libpthread", "libdl.so",     "libnss_",
        "libresolv", "libgcc_s.so", "libstdc++.so", "libc++.so",  "libc++abi.so", NULL};
    static const char *const tarn[] = {"libtarn.so", "libtarn-malloc.so", NULL};
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    if (starts_with_any(name, loaders)) return MODULE_LOADER;
    if (starts_with_any(name, runtimes)) return MODULE_RUNTIME;
    return starts_with_any(name, tarn) ? MODULE_TARN : MODULE_OTHER;
}

enum { MOST_ID_BYTES = 64 };

static void find_build_id(struct os_module *module, const struct dl_phdr_info *info,
                          const ElfW(Phdr) * segment, unsigned char id[MOST_ID_BYTES]) {
    size_t padding = segment->p_align == 8 ? 8 : 4;
    uintptr_t next = segment->p_vaddr, end = next + segment->p_memsz;
    struct {
        ElfW(Nhdr) head;
        char owner[sizeof "GNU"];
    } note;
    while (next + sizeof note <= end && loader_read(info, &note, next, sizeof note)) {
        uintptr_t content = align_up(next + sizeof note.head + note.head.n_namesz, padding);
        next = align_up(content + note.head.n_descsz, padding);
        if (next > end || note.head.n_type != NT_GNU_BUILD_ID ||
            note.head.n_namesz != sizeof "GNU" || memcmp(note.owner, "GNU", sizeof "GNU") != 0 ||
            note.head.n_descsz > MOST_ID_BYTES ||
            !loader_read(info, id, content, note.head.n_descsz))
            continue;
        module->build_id = id;
        module->build_id_size = note.head.n_descsz;
    }
}

/* The kernel marks the name of a file that has been replaced. */
static bool take_path(struct os_module *module, const char *link, char path[OS_PATH_SIZE]) {
    static const char mark[] = " (deleted)";
    ssize_t length = readlink(link, path, OS_PATH_SIZE - 1);
    if (length <= 0) return false;
    path[length] = 0;
    ssize_t unmarked = length - (ssize_t)strlen(mark);
    module->replaced = unmarked > 0 && strcmp(path + unmarked, mark) == 0;
    if (module->replaced) path[unmarked] = 0;
    module->path = path;
    return true;
}

/* The loader has no name for the program, and a relative one may be from another folder. The file
 * behind the first segment is right in both cases, even in a program run as `ld.so PROGRAM`. */
static void find_path(struct os_module *module, bool is_program, size_t first_size,
                      char path[OS_PATH_SIZE]) {
    char link[64];
    uintptr_t within_page = os_page_size - 1;
    snprintf(link, sizeof link, "/proc/self/map_files/%" PRIxPTR "-%" PRIxPTR,
             module->start & ~within_page,
             (module->start + first_size + within_page) & ~within_page);
    if (take_path(module, link, path) || !is_program) return;
    if (take_path(module, "/proc/self/exe", path)) return;
    if (take_path(module, "/proc/thread-self/exe", path)) return; /* main has ended */
    const char *name = (const char *)getauxval(AT_EXECFN);
    module->path = name ? name : "";
}

struct visitor {
    void (*visit)(const struct os_module *, void *context);
    void *context;
    size_t visited;
};

static int visit_module(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct visitor *visitor = context;
    struct os_module module = {.path = info->dlpi_name, .bias = info->dlpi_addr};
    size_t first_size = 0, ranges = 0;
    unsigned char id[MOST_ID_BYTES];
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        uintptr_t start = module.bias + segment->p_vaddr;
        const void *variables = segment->p_type == PT_TLS ? info->dlpi_tls_data : NULL;
        if (segment->p_type == PT_NOTE) find_build_id(&module, info, segment, id);
        if (segment->p_type == PT_LOAD) {
            if (!module.end) module.start = start, first_size = segment->p_filesz;
            module.end = start + segment->p_memsz;
            if (segment->p_flags & PF_W) variables = (const void *)start;
        }
        if (variables && ranges < COUNT_OF(module.variables))
            module.variables[ranges++] = (struct os_range){variables, segment->p_memsz};
    }
    char path[OS_PATH_SIZE];
    bool is_program = visitor->visited++ == 0;
    if (is_program || module.path[0] != '/') find_path(&module, is_program, first_size, path);
    module.kind = kind_of(module.path);
    visitor->visit(&module, visitor->context);
    return 0;
}

void os_each_module(void (*visit)(const struct os_module *, void *context), void *context) {
    loader_each(visit_module, &(struct visitor){visit, context, 0});
}
