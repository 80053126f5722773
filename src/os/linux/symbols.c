/* Loaded modules, and the names in them. */
#include "os/debug.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/wait.h>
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
    static const char *const system[] = {"/usr/bin/",   "/usr/sbin/",    "/usr/lib/", "/usr/lib32/",
                                         "/usr/lib64/", "/usr/libexec/", "/bin/",     "/sbin/",
                                         "/lib/",       "/lib32/",       "/lib64/",   NULL};
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    if (starts_with_any(name, loaders)) return MODULE_LOADER;
    if (starts_with_any(name, runtimes)) return MODULE_RUNTIME;
    return starts_with_any(path, system) ? MODULE_SYSTEM : MODULE_OWN;
}

static char program_path[PATH_MAX];

static void read_program_path(void) {
    if (readlink("/proc/self/exe", program_path, sizeof program_path - 1) < 0)
        snprintf(program_path, sizeof program_path, "%s", (const char *)getauxval(AT_EXECFN));
}

static const char *path_of(const struct dl_phdr_info *info) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *name = info->dlpi_name; /* musl gives a static program the name of the link */
    if (name && *name && strcmp(name, "/proc/self/exe") != 0) return name;
    pthread_once(&once, read_program_path);
    return program_path;
}

/* `base` holds the address that is sought. The program comes first. */
static int try_module(struct dl_phdr_info *info, size_t size, void *context) {
    struct os_module *module = context;
    bool inside = !module->base;
    (void)size;
    for (size_t i = 0; i < info->dlpi_phnum && !inside; i++) {
        const ElfW(Phdr) *part = &info->dlpi_phdr[i];
        inside = part->p_type == PT_LOAD &&
                 module->base - info->dlpi_addr - part->p_vaddr < part->p_memsz;
    }
    if (inside)
        *module = (struct os_module){path_of(info), info->dlpi_addr, kind_of(path_of(info))};
    return inside;
}

bool os_module_find(const void *address, struct os_module *module) {
    *module = (struct os_module){.base = (uintptr_t)address};
    return dl_iterate_phdr(try_module, module);
}

struct range_visitor {
    void (*visit)(const void *start, size_t size, void *context);
    void *context;
};

static int visit_variables(struct dl_phdr_info *info, size_t size, void *context) {
    const struct range_visitor *visitor = context;
    (void)size;
    if (kind_of(path_of(info)) < MODULE_RUNTIME) return 0;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &info->dlpi_phdr[i];
        if (part->p_type == PT_LOAD && part->p_flags & PF_W)
            visitor->visit((void *)(info->dlpi_addr + part->p_vaddr), part->p_memsz,
                           visitor->context);
        if (part->p_type == PT_TLS && info->dlpi_tls_data)
            visitor->visit(info->dlpi_tls_data, part->p_memsz, visitor->context);
    }
    return 0;
}

void os_runtime_each_range(void (*visit)(const void *start, size_t size, void *context),
                           void *context) {
    dl_iterate_phdr(visit_variables, &(struct range_visitor){visit, context});
#ifdef __GLIBC__
    /* glibc tells debuggers how large its record of a thread is. */
    const uint32_t *size = dlsym(RTLD_DEFAULT, "_thread_db_sizeof_pthread");
    if (size) visit((void *)pthread_self(), *size, context);
#endif
}

/* With an empty environment, so that it neither loads Tarn nor asks a debuginfod server. */
static bool spawn(char *const *words, int output, pid_t *child) {
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) != 0) return false;
    bool started =
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) == 0 &&
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) == 0 &&
        posix_spawnp(child, words[0], &actions, NULL, words, (char *[]){NULL}) == 0;
    posix_spawn_file_actions_destroy(&actions);
    return started;
}

static bool read_line(FILE *stream, char **line, size_t *room) {
    if (getline(line, room, stream) <= 0) return false;
    (*line)[strcspn(*line, "\n")] = 0;
    return true;
}

static bool has_symbol_table(const char *path) {
    ElfW(Ehdr) header;
    ElfW(Shdr) section = {0};
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    if (pread(file, &header, sizeof header, 0) != sizeof header) header.e_shnum = 0;
    for (size_t i = 0; i < header.e_shnum && section.sh_type != SHT_SYMTAB; i++)
        if (pread(file, &section, sizeof section, (off_t)(header.e_shoff + i * sizeof section)) <=
            0)
            break;
    close(file);
    return section.sh_type == SHT_SYMTAB;
}

/* In a stripped module addr2line names the nearest exported function, however far away it ends. */
static bool is_in_exported_function(uintptr_t address) {
    Dl_info info;
    return dladdr((void *)address, &info) && info.dli_sname;
}

/* Each offset is echoed, and followed by pairs of lines with question marks for what is unknown. */
static void read_answers(FILE *stream, const struct os_module *module, const uintptr_t *offsets,
                         size_t count, os_symbol_found *found, void *context) {
    char *function = NULL, *line = NULL;
    size_t function_room = 0, line_room = 0, echoed = 0;
    bool stripped = !has_symbol_table(module->path);
    while (read_line(stream, &function, &function_room)) {
        if (strncmp(function, "0x", 2) == 0) {
            echoed++;
            continue;
        }
        if (!echoed || echoed > count || !read_line(stream, &line, &line_room)) break;
        char *remark = strstr(line, " (discriminator"), *colon;
        if (remark) *remark = 0;
        bool has_line = (colon = strrchr(line, ':')) && colon[1] >= '1' && colon[1] <= '9';
        bool right =
            has_line || !stripped || is_in_exported_function(module->base + offsets[echoed - 1]);
        if (right && *function != '?') found(echoed - 1, function, has_line ? line : NULL, context);
    }
    free(function);
    free(line);
}

void os_symbolise(const struct os_module *module, const uintptr_t *offsets, size_t count,
                  os_symbol_found *found, void *context) {
    enum { FIXED_WORDS = 4 };
    struct command {
        const char *words[FIXED_WORDS + SYMBOLISE_MOST + 1];
        char numbers[SYMBOLISE_MOST][20];
    } *command = calloc(1, sizeof *command);
    int ends[2];
    if (command && pipe2(ends, O_CLOEXEC) == 0) {
        memcpy((void *)command->words, (const char *[]){"addr2line", "-afiC", "-e", module->path},
               FIXED_WORDS * sizeof(char *));
        for (size_t i = 0; i < count; i++) {
            snprintf(command->numbers[i], sizeof *command->numbers, "%" PRIxPTR, offsets[i]);
            command->words[FIXED_WORDS + i] = command->numbers[i];
        }
        pid_t child;
        bool started = spawn((char *const *)command->words, ends[1], &child);
        close(ends[1]);
        FILE *stream = fdopen(ends[0], "r");
        if (stream) read_answers(stream, module, offsets, count, found, context);
        stream ? fclose(stream) : close(ends[0]);
        while (started && waitpid(child, NULL, 0) < 0 && errno == EINTR) continue;
    }
    free(command);
}
