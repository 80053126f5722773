/* A survey as text and as JSON. */
#include "profile/survey.h"

#include "os/report.h"

struct size_text {
    char text[24];
};

/* Not with %f, which follows the program's locale. */
static struct size_text size_show(size_t bytes) {
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    struct size_text shown;
    size_t unit = 0;
    uint64_t tenths = (uint64_t)bytes * 10 / KIB;
    for (; tenths >= 10 * KIB && unit + 1 < COUNT_OF(units); unit++) tenths /= KIB;
    if (bytes < KIB)
        snprintf(shown.text, sizeof shown.text, "%zu B", bytes);
    else
        snprintf(shown.text, sizeof shown.text, "%u.%u %s", (unsigned)(tenths / 10),
                 (unsigned)(tenths % 10), units[unit]);
    return shown;
}

static void write_part(struct text *text, const char *name, size_t bytes, size_t whole,
                       const char *meaning) {
    unsigned percent = (unsigned)(((uint64_t)bytes * 100 + whole / 2) / max_size(whole, 1));
    text_add(text, "  %-10s %10s %3u%%  %s\n", name, size_show(bytes).text, percent, meaning);
}

static void write_heading(struct text *text, const tarn_stats *totals) {
    char arguments[256] = "";
    os_arguments(arguments, sizeof arguments);
    text_add(text, "tarn: the heap of process %lu, ", os_process_id());
    text_add_quoted(text, arguments);
    text_add(text, ", has %s resident", size_show(totals->resident).text);
    if (totals->process_resident)
        text_add(text, " (RSS %s, %s anonymous)", size_show(totals->process_resident).text,
                 size_show(totals->process_anonymous).text);
    text_add(text, "\n");
}

static void write_class_row(struct text *text, const tarn_class_stats *row) {
    if (row->size)
        text_add(text, "  %10zu", row->size);
    else
        text_add(text, "  %10s", "large");
    text_add(text, " %8zu %11zu %10s %10s %10s\n", row->spans, row->live_blocks,
             size_show(row->live).text, size_show(row->pinned).text, size_show(row->cached).text);
}

static void write_owner_row(const tarn_owner_stats *row, void *text) {
    text_add(text, "  %-5s ", row->kind);
    text_add_quoted(text, row->name);
    text_add(text, ": %s live in %s\n", size_show(row->live).text, size_show(row->backing).text);
}

void survey_write_text(const struct survey *survey, struct text *text, size_t least_in_class) {
    const tarn_stats *totals = &survey->totals;
    size_t whole = totals->resident;
    write_heading(text, totals);
    write_part(text, "live", totals->live, whole, "in blocks that have not been freed");
    write_part(text, "pinned", totals->pinned, whole, "free, but among live blocks");
    write_part(text, "cached", totals->cached, whole, "free, and kept ready for reuse");
    write_part(text, "returnable", totals->returnable, whole, "free pages, not yet given back");
    write_part(text, "metadata", totals->metadata, whole, "Tarn's own records");
    text_add(text, "  mapped %s, threads %zu, acquisitions of shared locks %zu\n",
             size_show(totals->mapped).text, totals->threads, totals->shared_lock_acquisitions);

    size_t rows = 0;
    for (size_t i = 0; i < CLASS_COUNT;) {
        i = class_after(i);
        const tarn_class_stats *row = &survey->classes[i % CLASS_COUNT];
        if (!row->spans || row->live + row->pinned + row->cached < least_in_class) continue;
        if (!rows++)
            text_add(text, "  %10s %8s %11s %10s %10s %10s\n", "block size", "spans", "live blocks",
                     "live", "pinned", "cached");
        write_class_row(text, row);
    }
    survey_each_owner(write_owner_row, text);
}

static void write_owner_object(const tarn_owner_stats *row, void *text) {
    text_separate(text);
    text_add(text, "\n{\"kind\":\"%s\",\"name\":", row->kind);
    text_add_quoted(text, row->name);
    text_add(text, ",\"live\":%zu,\"backing\":%zu}", row->live, row->backing);
}

void survey_write_json(const struct survey *survey, struct text *text) {
    const tarn_stats *totals = &survey->totals;
    text_add(text, "\"pid\":%lu,\"rss\":{\"total\":%zu,\"anonymous\":%zu},\n", os_process_id(),
             totals->process_resident, totals->process_anonymous);
    text_add(text,
             "\"resident\":{\"live\":%zu,\"pinned\":%zu,\"cached\":%zu,\"returnable\":%zu,"
             "\"metadata\":%zu},\n",
             totals->live, totals->pinned, totals->cached, totals->returnable, totals->metadata);
    text_add(text, "\"mapped\":%zu,\"threads\":%zu,\"shared_lock_acquisitions\":%zu,\n",
             totals->mapped, totals->threads, totals->shared_lock_acquisitions);

    text_add(text, "\"classes\":[");
    for (size_t i = 0; i < CLASS_COUNT; i = class_after(i)) {
        const tarn_class_stats *row = &survey->classes[i];
        if (!row->spans) continue;
        text_separate(text);
        text_add(text,
                 "\n{\"size\":%zu,\"spans\":%zu,\"live_blocks\":%zu,\"free_blocks\":%zu,"
                 "\"live\":%zu,\"pinned\":%zu,\"cached\":%zu}",
                 row->size, row->spans, row->live_blocks, row->free_blocks, row->live, row->pinned,
                 row->cached);
    }
    text_add(text, "],\n\"owners\":[");
    survey_each_owner(write_owner_object, text);
    text_add(text, "]");
}
