/* Looks addresses up with libdw. Its own searches for a symbol and for a function are linear, and
 * the one for a unit needs a section that clang omits, so all three go through sorted indexes. */
#include "debuginfo.h"
#include "support.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    uint64_t start, end;
    const void *item;
} extent;

typedef struct {
    extent *extents;
    size_t count;
} address_index;

typedef struct {
    Dwarf_Die die;
    bool indexed;
    address_index functions; /* of Dwarf_Die; filled on first use */
} unit;

struct debuginfo {
    Dwfl_Module *module;
    Dwarf_Addr dwarf_bias; /* a separate debug file may have been linked at another address */
    address_index symbols; /* of names */
    address_index units;
};

static void index_add(address_index *index, uint64_t start, uint64_t end, const void *item) {
    /* The linker leaves code that it discarded at address 0. */
    if (!start || start >= end) return;
    index->extents = make_room(index->extents, index->count, sizeof(extent));
    index->extents[index->count++] = (extent){start, end, item};
}

static void index_add_die(address_index *index, Dwarf_Die *die, const void *item) {
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        index_add(index, start, end, item);
}

static int extent_order(const void *a, const void *b) {
    return order_of(((const extent *)a)->start, ((const extent *)b)->start);
}

static void index_sort(address_index *index) {
    if (index->count) qsort(index->extents, index->count, sizeof(extent), extent_order);
}

static int extent_holds(const void *key, const void *item) {
    uint64_t address = *(const uint64_t *)key;
    const extent *range = item;
    return (address >= range->end) - (address < range->start);
}

static void *index_find(const address_index *index, uint64_t address) {
    if (!index->count) return NULL;
    extent *found = bsearch(&address, index->extents, index->count, sizeof(extent), extent_holds);
    return found ? (void *)found->item : NULL;
}

static void index_symbols(debuginfo *info) {
    for (int i = 0, count = dwfl_module_getsymtab(info->module); i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr start;
        const char *name =
            dwfl_module_getsym_info(info->module, i, &symbol, &start, NULL, NULL, NULL);
        if (name && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
            index_add(&info->symbols, start, start + symbol.st_size, name);
    }
    index_sort(&info->symbols);
}

static void index_units(debuginfo *info) {
    for (Dwarf_Die *die = NULL; (die = dwfl_module_nextcu(info->module, die, &info->dwarf_bias));) {
        unit *compiled = allocate_zeroed(1, sizeof *compiled);
        compiled->die = *die;
        index_add_die(&info->units, die, compiled);
    }
    index_sort(&info->units);
}

/* Functions hide in namespaces, in classes and, as lambdas, in other functions. */
static void index_functions(address_index *index, Dwarf_Die *parent) {
    Dwarf_Die die;
    for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
        if (dwarf_tag(&die) == DW_TAG_subprogram &&
            (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges)))
            index_add_die(index, &die, memcpy(must(malloc(sizeof die)), &die, sizeof die));
        index_functions(index, &die);
    }
}

static Dwarf_Die *unit_function_at(unit *compiled, uint64_t address) {
    if (!compiled->indexed) {
        Dwarf_Die split = {0}; /* from -gsplit-dwarf */
        uint8_t type = 0;
        dwarf_cu_info(compiled->die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
        index_functions(&compiled->functions,
                        type == DW_UT_skeleton && split.addr ? &split : &compiled->die);
        index_sort(&compiled->functions);
        compiled->indexed = true;
    }
    return index_find(&compiled->functions, address);
}

/* Why the file is not the one that was loaded, or null if it is. */
static const char *difference(Dwfl_Module *file, const struct stat *status, const module *loaded,
                              double time_ms) {
    if (!*loaded->build_id) {
        double changed_ms =
            (double)status->st_mtim.tv_sec * 1e3 + (double)status->st_mtim.tv_nsec / 1e6;
        return changed_ms > time_ms + 1 ? "it is newer, and has no build id" : NULL;
    }
    const unsigned char *bytes;
    GElf_Addr ignored;
    int length = dwfl_module_build_id(file, &bytes, &ignored);
    bool same = length > 0 && strlen(loaded->build_id) == 2 * (size_t)length;
    for (int i = 0; same && i < length; i++) {
        char digits[3];
        snprintf(digits, sizeof digits, "%02x", bytes[i]);
        same = strncasecmp(digits, loaded->build_id + 2 * i, 2) == 0;
    }
    return same ? NULL : "its build id differs";
}

struct debuginfo_search debuginfo_search;

/* libdw's own list, with the user's folders before the system's. */
static char *debug_file_path(void) {
    char *path = text_format(":.debug");
    for (size_t i = 0; i < debuginfo_search.folder_count; i++)
        path = text_format("%s:%s", path, debuginfo_search.folders[i]);
    if (debuginfo_search.sysroot)
        path = text_format("%s:%s/usr/lib/debug", path, debuginfo_search.sysroot);
    return text_format("%s:/usr/lib/debug", path);
}

/* Returns null and what is wrong, unless `path` holds the module's code or its debug information.
 */
static debuginfo *open_file(const char *path, const module *loaded, double time_ms,
                            const char **problem) {
    static char *search_path;
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo,
                                             .section_address = dwfl_offline_section_address,
                                             .debuginfo_path = &search_path};
    if (!search_path) search_path = debug_file_path();
    const char *cause = NULL;
    Dwfl *session = must(dwfl_begin(&callbacks));
    Dwfl_Module *file = NULL;
    struct stat status;
    if (stat(path, &status))
        cause = strerror(errno);
    else if (!S_ISREG(status.st_mode))
        cause = "not a regular file";
    else if (!(file = dwfl_report_elf(session, path, path, -1, 0, true)))
        cause = dwfl_errmsg(-1);
    dwfl_report_end(session, NULL, NULL);

    if (!file) {
        *problem = text_format("cannot read %s (%s)", path, cause);
    } else if ((cause = difference(file, &status, loaded, time_ms))) {
        *problem = text_format("%s has been rebuilt since the snapshot (%s)", path, cause);
    } else {
        debuginfo *info = allocate_zeroed(1, sizeof *info);
        info->module = file;
        index_symbols(info);
        index_units(info);
        return info;
    }
    dwfl_end(session);
    return NULL;
}

/* A debug file or an unstripped copy is enough by itself, and the binary may not be at hand. Only
 * a build id can show that it is the right one. */
static debuginfo *open_in_folder(const char *folder, const module *loaded) {
    const char *id = loaded->build_id, *name = text_base_name(loaded->path), *ignored;
    if (strlen(id) < 2) return NULL;
    char *paths[] = {text_format("%s/.build-id/%.2s/%s.debug", folder, id, id + 2),
                     text_format("%s/%s.debug", folder, name), text_format("%s/%s", folder, name)};
    debuginfo *info = NULL;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        if (!info) info = open_file(paths[i], loaded, 0, &ignored);
        free(paths[i]);
    }
    return info;
}

/* An absolute link to a library, as Debian's alternatives are, must not lead out of the root. */
static char *path_in_sysroot(const char *path) {
    enum { MOST_LINKS = 40 };
    char *full = text_format("%s%s", debuginfo_search.sysroot, path), target[PATH_MAX];
    for (int links = 0; links < MOST_LINKS; links++) {
        ssize_t length = readlink(full, target, sizeof target);
        if (length <= 0) break;
        char *folder = *target == '/' ? must(strdup(debuginfo_search.sysroot))
                                      : must(strndup(full, (size_t)(text_base_name(full) - full)));
        free(full);
        full = text_format("%s%.*s", folder, (int)length, target);
        free(folder);
    }
    return full;
}

debuginfo *debuginfo_open(const module *loaded, double time_ms) {
    debuginfo *info = NULL;
    for (size_t i = 0; !info && i < debuginfo_search.folder_count; i++)
        info = open_in_folder(debuginfo_search.folders[i], loaded);
    if (info) return info;

    const char *problem;
    const char *path = debuginfo_search.sysroot ? path_in_sysroot(loaded->path) : loaded->path;
    info = open_file(path, loaded, time_ms, &problem);
    if (!info)
        warn("%s; showing offsets instead of its source lines (see --sysroot and --debug-dir)",
             problem);
    return info;
}

static const char *string_of(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) ? 0 : number;
}

/* gcc gives a C++ function with internal linkage only a bare name; `symbol` may know better. */
static const char *name_of(Dwarf_Die *function, const char *symbol) {
    const char *name = string_of(function, DW_AT_linkage_name);
    if (!name && symbol && text_starts_with(symbol, "_Z")) name = symbol;
    if (!name) name = string_of(function, DW_AT_name);
    return name ? name : symbol;
}

/* Finds the call that was inlined directly into `scope` at `address`. */
static bool find_inlined(Dwarf_Die *scope, uint64_t address, Dwarf_Die *call) {
    Dwarf_Die die;
    for (int end = dwarf_child(scope, &die); !end; end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_lexical_block && find_inlined(&die, address, call)) return true;
        if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&die, address) > 0) {
            *call = die;
            return true;
        }
    }
    return false;
}

size_t debuginfo_find(debuginfo *info, uint64_t address, source_position positions[MAX_INLINED]) {
    const char *symbol = index_find(&info->symbols, address);
    positions[0] = (source_position){.symbol = symbol};
    address -= info->dwarf_bias;
    unit *compiled = index_find(&info->units, address);
    if (!compiled) return 1;

    Dwarf_Die scopes[MAX_INLINED]; /* outermost first */
    size_t depth = 0;
    Dwarf_Die *function = unit_function_at(compiled, address);
    if (function) {
        scopes[depth++] = *function;
        while (depth < MAX_INLINED && find_inlined(&scopes[depth - 1], address, &scopes[depth]))
            depth++;
    }

    /* The line table places the innermost function, and each inlined call places its caller. */
    source_position at = {.symbol = symbol, .folder = string_of(&compiled->die, DW_AT_comp_dir)};
    Dwarf_Line *line = dwarf_getsrc_die(&compiled->die, address);
    if (line && dwarf_lineno(line, &at.line) == 0) at.file = dwarf_linesrc(line, NULL, NULL);
    positions[0] = at;
    Dwarf_Files *files = NULL;
    dwarf_getsrcfiles(&compiled->die, &files, NULL);
    for (size_t i = 0; i < depth; i++) {
        Dwarf_Die *scope = &scopes[depth - 1 - i];
        at.symbol = name_of(scope, scope == scopes ? symbol : NULL);
        positions[i] = at;
        at.file = dwarf_filesrc(files, (size_t)number_of(scope, DW_AT_call_file), NULL, NULL);
        at.line = (int)number_of(scope, DW_AT_call_line);
    }
    return depth ? depth : 1;
}
