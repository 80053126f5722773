#include "profile/archive.h"

#include "os/snapshot.h"
#include "profile/snapshot.h"
#include "runtime/options.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* FILE, FILE.pidNUMBER or FILE.oldNUMBER. */
struct stem {
    enum stem_kind { STEM_FIRST, STEM_PID, STEM_OLD } kind;
    unsigned long number;
};
static const char *const stem_names[] = {"", ".pid", ".old"};

struct entry {
    struct stem stem;
    char tail[12]; /* "", ".peak", ".refused" or ".NUMBER" */
    uint64_t changed;
};

/* The files of one stem. */
struct group {
    struct stem stem;
    size_t files;
    uint64_t changed;
};

/* The lists are arrays in a text, since this may run inside malloc. */
// NOLINTBEGIN(bugprone-macro-parentheses): a type and a name
#define FOR_EACH(type, item, list)                                                                 \
    for (type *item = (type *)(list)->bytes;                                                       \
         item && (char *)item < (list)->bytes + (list)->length; item++)
// NOLINTEND(bugprone-macro-parentheses)

static char paths[2][ARCHIVE_PATH_SIZE];

static bool same_stem(struct stem a, struct stem b) {
    return a.kind == b.kind && a.number == b.number;
}

static const char *path_of(char *path, const char *file, struct stem stem, const char *tail) {
    /* A precision of 0 prints no digit for the number 0. */
    snprintf(path, ARCHIVE_PATH_SIZE, "%s%s%.0lu%s", file, stem_names[stem.kind], stem.number,
             tail);
    return path;
}

/* Returns what follows a number as the profiler writes them, or NULL. */
static const char *after_number(const char *text) {
    size_t digits = strspn(text, "0123456789");
    return digits && digits <= 10 && *text != '0' ? text + digits : NULL;
}

/* A file of any other name is the user's. */
static void list_file(const char *ending, uint64_t changed, void *entries) {
    struct entry entry = {.changed = changed};
    for (enum stem_kind kind = STEM_PID; kind <= STEM_OLD && !entry.stem.kind; kind++) {
        size_t length = strlen(stem_names[kind]);
        if (strncmp(ending, stem_names[kind], length) != 0) continue;
        entry.stem = (struct stem){kind, strtoul(ending + length, NULL, 10)};
        if (!(ending = after_number(ending + length))) return;
    }
    const char *rest = *ending == '.' ? after_number(ending + 1) : ending;
    if ((!rest || *rest) && strcmp(ending, ".peak") != 0 && strcmp(ending, ".refused") != 0) return;
    memcpy(entry.tail, ending, strlen(ending));
    text_add_bytes(entries, (const char *)&entry, sizeof entry);
}

static void set_aside(const char *file, struct stem stem, const struct text *entries) {
    struct stem old = {STEM_OLD, 1};
    FOR_EACH (struct entry, entry, entries)
        if (entry->stem.kind == STEM_OLD && entry->stem.number >= old.number)
            old.number = entry->stem.number + 1;
    FOR_EACH (struct entry, entry, entries) {
        if (!same_stem(entry->stem, stem)) continue;
        path_of(paths[0], file, stem, entry->tail);
        while (os_move_file(paths[0], path_of(paths[1], file, old, entry->tail)) == EEXIST)
            old.number++;
        entry->stem = old;
    }
}

static void count_in_group(struct text *groups, const struct entry *entry) {
    FOR_EACH (struct group, group, groups) {
        if (!same_stem(group->stem, entry->stem)) continue;
        group->files++;
        if (entry->changed > group->changed) group->changed = entry->changed;
        return;
    }
    struct group group = {entry->stem, 1, entry->changed};
    text_add_bytes(groups, (const char *)&group, sizeof group);
}

/* Times of files are coarse. */
static bool is_older(const struct group *a, const struct group *b) {
    return a->changed != b->changed ? a->changed < b->changed : a->stem.number < b->stem.number;
}

/* The oldest go first. But in a crash loop the evidence is in the long run before the short ones,
 * so the process that left the most files stays. A group that is not to be removed has no `files`.
 */
static void remove_excess(const char *file, const struct text *entries, const struct text *groups) {
    size_t ended = 0;
    struct group *longest = NULL;
    FOR_EACH (struct group, group, groups) {
        if (group->stem.kind == STEM_PID && os_process_exists(group->stem.number)) group->files = 0;
        ended += group->files > 0;
        if (!longest || group->files > longest->files ||
            (group->files == longest->files && is_older(group, longest)))
            longest = group;
    }
    if (longest) longest->files = 0;
    for (; ended > (size_t)options.profile_keep; ended--) {
        struct group *oldest = NULL;
        FOR_EACH (struct group, group, groups)
            if (group->files && (!oldest || is_older(group, oldest))) oldest = group;
        if (!oldest) return;
        oldest->files = 0;
        FOR_EACH (struct entry, entry, entries)
            if (same_stem(entry->stem, oldest->stem) &&
                os_file_starts_with(path_of(paths[0], file, entry->stem, entry->tail),
                                    SNAPSHOT_START))
                os_remove_file(paths[0]);
    }
}

void archive_claim(const char *file, unsigned long pid) {
    struct text entries = {0}, groups = {0};
    os_each_file(file, list_file, &entries);
    set_aside(file, (struct stem){pid ? STEM_PID : STEM_FIRST, pid}, &entries);
    if (entries.length / sizeof(struct entry) > (size_t)options.profile_keep) {
        FOR_EACH (struct entry, entry, &entries)
            if (entry->stem.kind != STEM_FIRST) count_in_group(&groups, entry);
        remove_excess(file, &entries, &groups);
    }
    text_release(&entries);
    text_release(&groups);
}
