/* Reads a snapshot and checks every member, so that the rest of the command can trust it. */
#include "snapshot.h"
#include "support.h"

#include <ctype.h>
#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

enum { VERSION = 1, MAX_FILE_SIZE = 128 << 20, MAX_DEPTH = 256 };
/* Writers that do not mark truncated stacks stopped at this depth. */
enum { UNMARKED_DEPTH = 64 };
#define MAX_AMOUNT ((1LL << 53) - 1)
#define HEX_DIGITS "0123456789abcdefABCDEF"

const struct part_label part_labels[PART_COUNT] = {
    {"live", "in use by the program"},  {"pinned", "free, but among live blocks"},
    {"cached", "free, kept for reuse"}, {"returnable", "free pages not yet given back"},
    {"metadata", "Tarn's own records"},
};

const char *const reason_names[REASON_COUNT] = {"unknown", "request", "signal", "timer",
                                                "peak",    "refusal", "exit"};

/* The first fault ends the reading, however deep in the document it lies. */
static struct {
    jmp_buf start;
    const char *problem;
} reading;

#define refuse(...) (reading.problem = text_format(__VA_ARGS__), longjmp(reading.start, 1))

/* Parsing */

typedef struct {
    gzFile file; /* zlib passes on what is not compressed */
    size_t size;
    const char *fault; /* continues the file's name */
} source;

static const char too_large[] = "is too large: a snapshot is at most 128 MiB";

/* Counts what it reads, since neither a pipe nor a compressed file has a size to check first. */
static size_t source_read(void *buffer, size_t capacity, void *context) {
    source *from = context;
    int length = gzread(from->file, buffer, (unsigned)capacity), code;
    gzerror(from->file, &code);
    if (code == Z_ERRNO)
        from->fault = text_format("cannot be read: %s", strerror(errno));
    else if (code == Z_BUF_ERROR)
        from->fault = "is truncated: it ends in the middle of the compressed data";
    else if (code != Z_OK)
        from->fault = "is damaged: its gzip data is invalid";
    else if (from->size + (size_t)length > MAX_FILE_SIZE)
        from->fault = too_large;
    else if (!from->size && length >= 2 &&
             (!memcmp(buffer, "\xFF\xFE", 2) || !memcmp(buffer, "\xFE\xFF", 2)))
        from->fault = "has the byte order mark of UTF-16; convert it with iconv -f UTF-16 -t UTF-8";
    if (from->fault) return (size_t)-1;
    if (!from->size && length >= 3 && !memcmp(buffer, "\xEF\xBB\xBF", 3)) memset(buffer, ' ', 3);
    from->size += (size_t)length;
    return (size_t)length;
}

static json_t *parse(const char *path) {
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size > MAX_FILE_SIZE)
        refuse("%s %s", path, too_large);
    source from = {.file = gzopen(path, "re")};
    if (!from.file) refuse("cannot read %s: %s", path, strerror(errno));

    json_error_t error;
    json_t *root = json_load_callback(source_read, &from, JSON_REJECT_DUPLICATES, &error);
    gzclose(from.file);
    if (from.fault) refuse("%s %s", path, from.fault);
    if (root) return root;
    if (!from.size) refuse("%s is empty, not a Tarn snapshot", path);
    if (json_error_code(&error) == json_error_premature_end_of_input &&
        (size_t)error.position == from.size)
        refuse("%s is truncated: it ends after %zu bytes, in the middle of the data", path,
               from.size);
    refuse("%s is not a Tarn snapshot, or is damaged: invalid JSON at line %d, column %d: %s", path,
           error.line, error.column, error.text);
}

bool snapshot_is_likely(const char *path) {
    char start[256] = "";
    gzFile file = gzopen(path, "re");
    if (!file) return true; /* so that reading it says why not */
    gzread(file, start, sizeof start - 1);
    gzclose(file);
    return strstr(start, "\"tarn-snapshot\"");
}

/* Members */

/* A value, and the way to it for messages. It is a member if it has a name, else an element. */
typedef struct node {
    json_t *value;
    const struct node *parent; /* null for the root, whose name is the file's */
    const char *name;
    size_t index;
} node;

static const char *node_path(const node *at) {
    if (!at->parent) return text_format("%s is damaged: ", at->name);
    const char *before = node_path(at->parent);
    if (!at->name) return text_format("%s[%zu]", before, at->index);
    return text_format("%s%s%s", before, at->parent->parent ? "." : "", at->name);
}

static void expect(node at, bool holds, const char *what) {
    if (!at.value) refuse("%s is missing", node_path(&at));
    if (!holds) refuse("%s must be %s", node_path(&at), what);
}

static node member(const node *object, const char *name) {
    expect(*object, json_is_object(object->value), "an object");
    return (node){json_object_get(object->value, name), object, name, 0};
}

static node element(const node *array, size_t index) {
    return (node){json_array_get(array->value, index), array, NULL, index};
}

static size_t length_of(node array) {
    expect(array, json_is_array(array.value), "an array");
    return json_array_size(array.value);
}

static double amount(const node *object, const char *name) {
    node at = member(object, name);
    json_int_t value = json_is_integer(at.value) ? json_integer_value(at.value) : -1;
    expect(at, value >= 0 && value <= MAX_AMOUNT, "a whole number from 0 to 2^53 - 1");
    return (double)value;
}

static bool has(const node *object, const char *name) { return member(object, name).value; }

static double amount_or(const node *object, const char *name, double otherwise) {
    return has(object, name) ? amount(object, name) : otherwise;
}

static const char *as_string(node at) {
    expect(at, json_is_string(at.value), "a string");
    return json_string_value(at.value);
}

static bool made_of(const char *text, const char *alphabet) {
    return text[strspn(text, alphabet)] == '\0';
}

static uint64_t as_address(node at) {
    const char *text = as_string(at);
    size_t length = strlen(text);
    expect(at,
           length > 2 && length <= 18 && text_starts_with(text, "0x") &&
               made_of(text + 2, HEX_DIGITS),
           "0x and 1 to 16 hexadecimal digits");
    return strtoull(text, NULL, 16);
}

static char *as_bytes(node at) {
    const char *text = as_string(at);
    char *bytes = allocate_zeroed(strlen(text) + 1, 1);
    for (char *end = bytes; *text; end++) {
        if ((*end = *text++) != '%') continue;
        bool escape = isxdigit((unsigned char)text[0]) && isxdigit((unsigned char)text[1]);
        *end = (char)(escape ? strtol((char[]){text[0], text[1], '\0'}, NULL, 16) : 0);
        expect(at, *end, "text in which each % starts an escape from %01 to %FF");
        text += 2;
    }
    return bytes;
}

static char *as_printable(node at) {
    char *bytes = as_bytes(at), *text = text_printable(bytes);
    free(bytes);
    return text;
}

/* Reads each element into `size` bytes, and sorts the result if there is an `order`. */
static void *as_array(node array, size_t *count, size_t size, void (*read)(const node *, void *),
                      int (*order)(const void *, const void *)) {
    *count = length_of(array);
    char *items = allocate_zeroed(*count, size);
    for (size_t i = 0; i < *count; i++) {
        node at = element(&array, i);
        read(&at, items + i * size);
    }
    if (order) qsort(items, *count, size, order);
    return items;
}

/* Records */

static void read_class(const node *at, void *result) {
    *(size_class *)result =
        (size_class){amount(at, "size"), amount(at, "spans"),  amount(at, "live_blocks"),
                     amount(at, "live"), amount(at, "pinned"), amount(at, "cached")};
}

static void read_owner(const node *at, void *result) {
    *(owner *)result = (owner){as_printable(member(at, "kind")), as_printable(member(at, "name")),
                               amount(at, "live"), amount(at, "backing")};
}

static void read_module(const node *at, void *result) {
    module *loaded = result;
    loaded->path = as_bytes(member(at, "path"));
    loaded->bias = as_address(member(at, "bias"));
    loaded->start = as_address(member(at, "start"));
    loaded->end = as_address(member(at, "end"));
    expect(member(at, "end"), loaded->start <= loaded->end, "at least start");
    node id = member(at, "build_id");
    loaded->build_id = must(strdup(as_string(id)));
    expect(id, made_of(loaded->build_id, HEX_DIGITS), "hexadecimal digits");
}

static void read_address(const node *at, void *result) { *(uint64_t *)result = as_address(*at); }

static usage read_usage(const node *at) {
    usage used = {.blocks = amount(at, "live_blocks"),
                  .allocated = amount(at, "live"),
                  .resident = amount(at, "resident")};
    used.pinned = amount_or(at, "pinned", fmax(used.resident - used.allocated, 0));
    expect(member(at, "resident"), used.pinned <= used.resident, "at least pinned");
    used.live = used.resident - used.pinned;

    /* Without a stated error, the samples are taken to be independent and of equal weight. */
    double samples = amount(at, "samples");
    double share = samples > 0 ? fmax(1 / samples - 1 / fmax(used.blocks, 1), 0) : 1;
    used.variance = pow(amount_or(at, "error", used.resident * sqrt(share)), 2);
    return used;
}

static char *read_site_owner(node at) {
    char *kind = as_printable(member(&at, "kind")), *name = as_printable(member(&at, "name"));
    char *label = *name ? text_format("%s \"%s\"", kind, name) : text_format("unnamed %s", kind);
    free(kind);
    free(name);
    return label;
}

static void read_site(const node *at, void *result) {
    site *call = result;
    node stack = member(at, "stack");
    expect(stack, length_of(stack) <= MAX_DEPTH, "at most 256 addresses");
    call->stack = as_array(stack, &call->depth, sizeof(uint64_t), read_address, NULL);
    call->used = read_usage(at);
    if (has(at, "owner")) call->owner = read_site_owner(member(at, "owner"));
    node cut = member(at, "truncated");
    if (cut.value) expect(cut, json_is_boolean(cut.value), "true or false");
    call->truncated =
        cut.value ? json_is_true(cut.value) : !has(at, "error") && call->depth == UNMARKED_DEPTH;
}

static void read_range(const node *at, void *result) {
    node cells = member(at, "cells");
    expect(cells, made_of(as_string(cells), ".-0123456789"), "made of '.', '-' and digits");
    *(map_range *)result =
        (map_range){as_address(member(at, "start")), must(strdup(as_string(cells)))};
}

static char *read_command(node words) {
    char *command;
    size_t length;
    FILE *stream = must(open_memstream(&command, &length));
    for (size_t i = 0; i < length_of(words); i++) {
        char *word = as_printable(element(&words, i));
        fprintf(stream, "%s%s", i ? " " : "", word);
        free(word);
    }
    must(fclose(stream) ? NULL : command);
    /* A program that sets its title pads it with spaces or with empty arguments. */
    while (length && command[length - 1] == ' ') command[--length] = '\0';
    return command;
}

static moment read_totals(const node *root) {
    node rss = member(root, "rss"), resident = member(root, "resident");
    moment totals = {.time_ms = amount(root, "time_ms"),
                     .rss = amount(&rss, "total"),
                     .anonymous = amount(&rss, "anonymous")};
    for (int part = 0; part < PART_COUNT; part++) {
        totals.parts[part] = amount(&resident, part_labels[part].name);
        totals.heap += totals.parts[part];
    }
    return totals;
}

static int class_order(const void *left, const void *right) {
    const size_class *a = left, *b = right;
    return larger_first(a->live + a->pinned + a->cached, b->live + b->pinned + b->cached);
}

static int owner_order(const void *a, const void *b) {
    return larger_first(((const owner *)a)->backing, ((const owner *)b)->backing);
}

static int module_order(const void *a, const void *b) {
    return order_of(((const module *)a)->start, ((const module *)b)->start);
}

static int range_order(const void *a, const void *b) {
    return order_of(((const map_range *)a)->start, ((const map_range *)b)->start);
}

static void check_format(const node *root) {
    const char *format = json_string_value(json_object_get(root->value, "format"));
    if (!format || strcmp(format, "tarn-snapshot") != 0)
        refuse("%s is not a Tarn snapshot: it is JSON, but its format is not \"tarn-snapshot\"",
               root->name);
    double version = amount(root, "version");
    if (version > VERSION)
        refuse("%s has format version %.0f, newer than the version %d that this tarn reads; "
               "use a newer tarn",
               root->name, version, VERSION);
    expect(member(root, "version"), version >= 1, "at least 1");
}

/* A newer writer may have reasons that this reader does not know. */
static enum reason read_reason(const node *root) {
    const char *name = has(root, "reason") ? as_string(member(root, "reason")) : "";
    for (enum reason known = 0; known < REASON_COUNT; known++)
        if (!strcmp(name, reason_names[known])) return known;
    return REASON_UNKNOWN;
}

const char *snapshot_why_no_sites(const snapshot *shot) {
    return shot->debugging ? "The debug mode takes no samples" : "No live block has been sampled";
}

static snapshot *read_file(const char *path) {
    node root = {parse(path), NULL, path, 0};
    check_format(&root);

    snapshot *shot = allocate_zeroed(1, sizeof *shot);
    shot->file = text_printable(path);
    shot->pid = amount(&root, "pid");
    shot->first_pid = amount_or(&root, "first_pid", shot->pid);
    shot->started_us = amount_or(&root, "started_us", 0);
    shot->reason = read_reason(&root);
    shot->refused = amount_or(&root, "refused", 0);
    shot->debugging = has(&root, "debug") && json_is_true(member(&root, "debug").value);
    shot->command = read_command(member(&root, "command"));
    shot->totals = read_totals(&root);
    shot->classes = as_array(member(&root, "classes"), &shot->class_count, sizeof(size_class),
                             read_class, class_order);
    shot->owners = as_array(member(&root, "owners"), &shot->owner_count, sizeof(owner), read_owner,
                            owner_order);
    shot->modules = as_array(member(&root, "modules"), &shot->module_count, sizeof(module),
                             read_module, module_order);
    shot->sites =
        as_array(member(&root, "sites"), &shot->site_count, sizeof(site), read_site, NULL);

    node map = member(&root, "map");
    shot->cell_size = amount(&map, "cell_size");
    expect(member(&map, "cell_size"), shot->cell_size >= 1, "at least 1");
    shot->ranges = as_array(member(&map, "ranges"), &shot->range_count, sizeof(map_range),
                            read_range, range_order);
    json_decref(root.value);
    return shot;
}

snapshot *snapshot_read(const char *path, const char **problem) {
    if (setjmp(reading.start) == 0) return read_file(path);
    *problem = reading.problem;
    return NULL;
}

void snapshot_free(snapshot *shot) {
    for (size_t i = 0; i < shot->owner_count; i++) {
        free(shot->owners[i].kind);
        free(shot->owners[i].name);
    }
    for (size_t i = 0; i < shot->module_count; i++) {
        free(shot->modules[i].path);
        free(shot->modules[i].build_id);
    }
    for (size_t i = 0; i < shot->site_count; i++) {
        free(shot->sites[i].stack);
        free(shot->sites[i].owner);
    }
    for (size_t i = 0; i < shot->range_count; i++) free(shot->ranges[i].cells);
    void *members[] = {shot->file,    shot->command, shot->classes, shot->owners,
                       shot->modules, shot->sites,   shot->ranges};
    for (size_t i = 0; i < COUNT_OF(members); i++) free(members[i]);
    free(shot);
}

static int module_holds(const void *key, const void *item) {
    uint64_t address = *(const uint64_t *)key;
    const module *loaded = item;
    return (address >= loaded->end) - (address < loaded->start);
}

const module *snapshot_module_at(const snapshot *shot, uint64_t address) {
    return bsearch(&address, shot->modules, shot->module_count, sizeof(module), module_holds);
}
