/* Names frames, and tells the user's code from the system's. */
#include "frame.h"
#include "support.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty declares it, differently */
#include <libiberty/demangle.h>

/* Whose code a frame is, in shell patterns. Symbols matter where there is no debug information,
 * or where a library was linked statically. */

static const char *const allocator_modules[] = {"libtarn.so*", "libtarn-malloc*", NULL};
static const char *const allocator_symbols[] = {
    "malloc",   "calloc", "realloc", "reallocarray", "aligned_alloc", "posix_memalign",
    "memalign", "valloc", "pvalloc", "_Zn[wa][mj]*", "tarn_*alloc*",  NULL};
static const char *const system_modules[] = {
    "libc.so*",     "libc-[0-9]*", "libpthread[.-]*", "ld-linux*",     "ld-musl*",    "ld-[0-9]*",
    "libgcc_s.so*", "libc++.so*",  "libc++abi.so*",   "libstdc++.so*", "libstd-*.so", NULL};
static const char *const system_files[] = {"/usr/include/*",
                                           "*/lib/gcc/*",
                                           "*/lib/clang/*",
                                           "*/include/c++/*",
                                           "*/include/tarn/*",
                                           "/rustc/*",
                                           "/rust/deps/*",
                                           "/usr/src/rustc-*",
                                           "*/rustlib/src/*",
                                           "*/hashbrown*/src/*",
                                           NULL};
static const char *const system_symbols[] = {
    "_ZS[tabsiod]*", "_ZNS[tabsiod]*", "_ZNKS[tabsiod]*", "_ZN9__gnu_cxx*", "_ZN4tarn*",
    "tarn_*",        "strdup",         "strndup",         "__strdup",       "__libc_*",
    "_start",        "__rust_*",       "__rdl_*",         "__rg_*",         NULL};
/* Demangled, and only for Rust: a C++ program may well have a namespace `core` of its own. */
static const char *const rust_allocator_glue[] = {
    "__rustc::*", "*::__rust_*", "*::__rg_*", "<* as core::alloc::global::GlobalAlloc>::*", NULL};
static const char *const rust_library[] = {
    "std::*",   "core::*",   "alloc::*",      "hashbrown::*",   "<std::*",
    "<core::*", "<alloc::*", "<hashbrown::*", "<* as alloc::*", NULL};

const frame frame_unknown = {
    .function = "?", .generic = "?", .place = "(no stack)", .key = "(no stack)", .system = true};
const frame frame_truncated = {.function = "?",
                               .generic = "?",
                               .place = "(truncated stack)",
                               .key = "(truncated stack)",
                               .number = 1,
                               .system = true};
static size_t frames_made = 2;

size_t frame_count(void) { return frames_made; }

/* Functions */

/* Rust goes first, because its older names are valid C++ names too. */
static char *function_name(const char *symbol, bool *is_rust) {
    char *demangled = symbol ? rust_demangle(symbol, DMGL_NO_OPTS) : NULL;
    *is_rust = demangled;
    if (symbol && !demangled) demangled = cplus_demangle_v3(symbol, DMGL_NO_OPTS);
    char *name = text_printable(demangled ? demangled : symbol ? symbol : "?");
    free(demangled);
    return name;
}

/* "ns::table<int, less<int> >::add<long>" becomes "ns::table<>::add<>". The brackets of an operator
 * stay, and so do those that open a Rust name such as "<Type as Trait>::method". */
static char *generic_name(const char *function) {
    char *name = allocate_zeroed(strlen(function) + 1, 1), *end = name;
    size_t depth = 0;
    for (const char *at = function; *at; at++) {
        size_t whole = 0;
        if (text_starts_with(at, "operator")) whole = 8 + strspn(at + 8, "<>=-");
        if (text_starts_with(at, "->")) whole = 2;
        if (whole) {
            if (!depth) end = mempcpy(end, at, whole);
            at += whole - 1;
            continue;
        }
        if (*at == '>' && depth) depth--;
        if (!depth) *end++ = *at;
        if (*at == '<' && at > function) depth++;
    }
    return name;
}

/* Files */

/* Drops "." and "folder/..", by which two units reach one header under different names. */
static void path_tidy(char *path) {
    char *root = path + (*path == '/'), *end = root;
    for (const char *part = root; *part;) {
        size_t length = strcspn(part, "/"), whole = length + (part[length] == '/');
        bool up = text_starts_with(part, "../");
        if (up && end > root) {
            for (end--; end > root && end[-1] != '/';) end--;
        } else if (length && !text_starts_with(part, "./")) {
            end = (char *)memmove(end, part, whole) + whole;
            if (up) root = end;
        }
        part += whole;
    }
    *end = '\0';
}

static char *file_name(const source_position *at) {
    if (!at->file) return NULL;
    bool relative = *at->file != '/' && at->folder && *at->folder == '/';
    char *path = text_format("%s%s%s", relative ? at->folder : "", relative ? "/" : "", at->file);
    path_tidy(path);
    char *printable = text_printable(path);
    free(path);
    return printable;
}

/* The files that share one base name. */
typedef struct {
    const char *base;
    const char **paths;
    size_t count;
} namesakes;

static int namesakes_order(const void *a, const void *b) {
    return strcmp(((const namesakes *)a)->base, ((const namesakes *)b)->base);
}

/* Counts `path` among them from now on. */
static const namesakes *namesakes_of(const char *path) {
    static void *tree;
    bool added;
    namesakes *all = intern(&tree, &(namesakes){.base = text_base_name(path)}, sizeof *all,
                            namesakes_order, &added);
    for (size_t i = 0; i < all->count; i++)
        if (!strcmp(all->paths[i], path)) return all;
    all->paths = make_room(all->paths, all->count, sizeof *all->paths);
    all->paths[all->count++] = path;
    return all;
}

const char *frame_short_place(const frame *at) {
    if (!at->file) return at->place;
    const namesakes *all = namesakes_of(at->file);
    size_t length = strlen(at->file), start = length - strlen(all->base);
    for (size_t i = 0; i < all->count; i++) {
        const char *other = all->paths[i];
        size_t own = length, theirs = strlen(other);
        if (!strcmp(other, at->file)) continue;
        while (own && theirs && at->file[own - 1] == other[theirs - 1]) own--, theirs--;
        for (own -= own > 0; own && at->file[own - 1] != '/';) own--;
        if (own < start) start = own;
    }
    return at->place + start;
}

/* Frames */

static int frame_order(const void *left, const void *right) {
    const frame *a = left, *b = right;
    int order = strcmp(a->place, b->place);
    return order ? order : strcmp(a->function, b->function);
}

/* A build that strips folders from its paths may give two files one name, and then only their
 * functions tell them apart. Without lines, a function is the finest place that has a name. */
static const char *key_of(const frame *at, const char *module_name) {
    if (at->file)
        return *at->file == '/' ? at->place : text_format("%s %s", at->place, at->generic);
    return frame_is_named(at) ? text_format("%s %s", module_name, at->generic) : at->place;
}

const frame *frame_at(const source_position *at, const char *module_name, uint64_t address) {
    static void *frames;
    bool is_rust, added;
    char *function = function_name(at->symbol, &is_rust), *file = file_name(at);
    char *binary = text_printable(module_name);
    char *place = file ? text_format("%s:%d", file, at->line)
                       : text_format("%s%s0x%" PRIx64, binary, *binary ? "+" : "", address);
    frame *found = intern(&frames, &(frame){.function = function, .file = file, .place = place},
                          sizeof(frame), frame_order, &added);
    if (added) {
        found->generic = generic_name(function);
        found->line = at->line;
        found->key = key_of(found, binary);
        found->number = frames_made++;
        found->allocator = text_matches(module_name, allocator_modules) ||
                           text_matches(at->symbol, allocator_symbols);
        found->system =
            found->allocator || text_matches(module_name, system_modules) ||
            text_matches(file, system_files) || text_matches(at->symbol, system_symbols) ||
            (is_rust && text_matches(function, rust_allocator_glue)) ||
            (is_rust && !(file && *file == '/') && text_matches(function, rust_library));
        if (file) namesakes_of(file);
    } else {
        free(function);
        free(file);
        free(place);
    }
    free(binary);
    return found;
}
