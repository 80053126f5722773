#include "profile/metrics.h"

#include "central/shard.h"
#include "malloc/hooks.h"
#include "os/memory.h"
#include "os/report.h"
#include "page/huge.h"
#include "page/page.h"
#include "runtime/world.h"

#include <errno.h>
#include <string.h>
#include <tarn/malloc.h>
#include <tarn/stats.h>

static void write_heading(struct text *text, const char *name, const char *help) {
    text_add(text, "# HELP tarn_%s %s\n# TYPE tarn_%s %s\n", name, help, name,
             strstr(name, "_total") ? "counter" : "gauge");
}

static void write_value(struct text *text, const char *name, size_t value, const char *help) {
    write_heading(text, name, help);
    text_add(text, "tarn_%s %zu\n", name, value);
}

/* Labels */

/* The length of the UTF-8 character that starts here, or 0 if there is none. */
static size_t character_length(const unsigned char *at) {
    if (*at < 0x80) return 1;
    if (*at < 0xC2 || *at > 0xF4) return 0;
    size_t length = *at < 0xE0 ? 2 : *at < 0xF0 ? 3 : 4;
    unsigned least = *at == 0xE0 ? 0xA0 : *at == 0xF0 ? 0x90 : 0x80;
    unsigned most = *at == 0xED ? 0x9F : *at == 0xF4 ? 0x8F : 0xBF;
    for (size_t i = 1; i < length; i++, least = 0x80, most = 0xBF)
        if (at[i] < least || at[i] > most) return 0;
    return length;
}

/* A label must be UTF-8, and a name that was cut to fit may not be. Control characters go too,
 * since the text may be shown on a terminal. */
static void make_printable(char *name) {
    for (unsigned char *at = (unsigned char *)name; *at;) {
        size_t length = character_length(at);
        if (!length || *at < ' ' || *at == 0x7F || (*at == 0xC2 && at[1] < 0xA0))
            *at++ = '?';
        else
            at += length;
    }
}

static void write_label(struct text *text, const char *value) {
    for (; *value; value++) {
        if (*value == '"' || *value == '\\') text_add_bytes(text, "\\", 1);
        text_add_bytes(text, value, 1);
    }
}

/* Owners */

enum figure { LIVE, BACKING, COUNT, FIGURES };

struct row {
    const char *kind;
    char name[OWNER_NAME_SIZE];
    size_t figures[FIGURES]; /* COUNT is 0 once it has been added to another row */
};

static void add_row(struct owner *owner, void *rows) {
    if (!owner->name[0]) return;
    struct row row = {.kind = owner->kind->name, .figures[COUNT] = 1};
    memcpy(row.name, owner->name, sizeof row.name);
    struct lock *lock = owner->kind->measure_lock ? owner->kind->measure_lock(owner) : NULL;
    if (lock) lock_acquire(lock);
    owner->kind->measure(owner, &row.figures[LIVE], &row.figures[BACKING]);
    if (lock) lock_release(lock);
    text_add_bytes(rows, (const char *)&row, sizeof row);
}

static bool are_namesakes(const struct row *a, const struct row *b) {
    return strcmp(a->kind, b->kind) == 0 && strcmp(a->name, b->name) == 0;
}

/* A series may appear only once, so owners of one kind and name are summed. */
static bool merge_namesakes(struct row *rows, size_t count) {
    size_t size = align_up(2 * count * sizeof(struct row *), os_page_size);
    struct row **firsts = os_map(size, 0);
    if (!firsts) return false;
    for (struct row *row = rows; row < rows + count; row++) {
        make_printable(row->name);
        uint32_t hash = 0;
        for (const char *at = row->name; *at; at++) hash = (hash ^ (unsigned char)*at) * 16777619;
        size_t slot = hash % (2 * count);
        while (firsts[slot] && !are_namesakes(firsts[slot], row)) slot = (slot + 1) % (2 * count);
        if (!firsts[slot]) {
            firsts[slot] = row;
            continue;
        }
        for (size_t i = 0; i < FIGURES; i++) firsts[slot]->figures[i] += row->figures[i];
        row->figures[COUNT] = 0;
    }
    os_unmap(firsts, size);
    return true;
}

static void write_owners(struct text *text) {
    static const struct {
        const char *name, *help;
    } families[FIGURES] = {
        {"owner_live_bytes", "Bytes that the program uses in a named pool, arena or heap."},
        {"owner_backing_bytes", "Bytes that a named pool, arena or heap has taken."},
        {"owners", "How many pools, arenas or heaps have this name."}};
    struct text found = {0};
    lock_acquire(&world_lock);
    owners_each(add_row, &found);
    lock_release(&world_lock);

    struct row *rows = (void *)found.bytes;
    size_t count = found.length / sizeof *rows;
    text->failed |= found.failed || (count && !merge_namesakes(rows, count));
    for (size_t figure = 0; count && figure < FIGURES; figure++) {
        write_heading(text, families[figure].name, families[figure].help);
        for (const struct row *row = rows; row < rows + count; row++) {
            if (!row->figures[COUNT]) continue;
            text_add(text, "tarn_%s{kind=\"%s\",name=\"", families[figure].name, row->kind);
            write_label(text, row->name);
            text_add(text, "\"} %zu\n", row->figures[figure]);
        }
    }
    text_release(&found);
}

void metrics_write(struct text *text) {
    tarn_usage usage = tarn_stats_usage();
    struct os_footprint footprint = os_footprint();
    size_t limit = page_counts().limit * PAGE_BYTES;
    write_heading(text, "build_info", "The version of the library.");
    text_add(text, "tarn_build_info{version=\"" TARN_VERSION "\"} 1\n");
    write_value(text, "allocated_bytes", usage.allocated,
                "Bytes in live blocks, and all that pools, arenas and private heaps have taken.");
    write_value(text, "available_bytes", usage.available, "Free bytes that the heap holds.");
    write_value(text, "returnable_bytes", usage.returnable,
                "The part of the available bytes that is whole free pages.");
    write_value(text, "mapped_bytes", huge_mapped_pages() * PAGE_BYTES,
                "Address space that the heap has mapped for blocks.");
    if (limit) write_value(text, "limit_bytes", limit, "The limit on the heap.");
    if (footprint.resident) {
        write_value(text, "process_resident_bytes", footprint.resident,
                    "The resident set of the whole process.");
        write_value(text, "process_anonymous_bytes", footprint.anonymous,
                    "The part of the resident set that no file backs.");
    }
    write_value(text, "threads", shards_population(), "Threads that have allocated and not ended.");
    write_value(text, "shared_lock_acquisitions_total", world_shared_acquisitions(),
                "Acquisitions of the locks that all threads share.");
    write_owners(text);
}

size_t tarn_stats_metrics(char *buffer, size_t size) {
    struct text text = {0};
    metrics_write(&text);
    size_t length = text.failed ? 0 : text.length;
    if (size) {
        size_t copied = min_size(length, size - 1);
        if (copied) memcpy(buffer, text.bytes, copied);
        buffer[copied] = 0;
    }
    text_release(&text);
    if (!length) errno = ENOMEM;
    return length;
}
