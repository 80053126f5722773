#include "gather.h"
#include "support.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char *const unfinished[] = {"*.tmp[0-9]*", NULL};
static const char *const profiler_endings[] = {".[0-9]*",    ".peak*",     ".refused*",
                                               ".pid[0-9]*", ".old[0-9]*", NULL};
static const char *const any_ending[] = {"*", NULL};

static void add(gathering *into, const char *path, snapshot *shot) {
    into->shots = make_room(into->shots, into->count, sizeof *into->shots);
    into->paths = make_room(into->paths, into->count, sizeof *into->paths);
    into->paths[into->count] = path;
    into->shots[into->count++] = shot;
}

/* Adds the snapshots whose paths are `prefix` and one of the endings. Returns how many. */
static size_t add_found(gathering *into, const char *prefix, const char *const *endings) {
    const char *start = text_base_name(prefix);
    char *folder = text_format("%.*s.", (int)(start - prefix), prefix);
    struct dirent **entries = NULL;
    size_t before = into->count;
    for (int i = 0, count = scandir(folder, &entries, NULL, versionsort); i < count; i++) {
        const char *name = entries[i]->d_name, *problem;
        if (!text_starts_with(name, start) || !text_matches(name + strlen(start), endings) ||
            text_matches(name, unfinished))
            continue;
        char *path = text_format("%s%s", prefix, name + strlen(start));
        struct stat status;
        if (stat(path, &status) || !S_ISREG(status.st_mode) || !snapshot_is_likely(path)) continue;
        snapshot *shot = snapshot_read(path, &problem);
        if (shot)
            add(into, path, shot);
        else
            warn("%s; going on without it", problem);
    }
    free(folder);
    into->searched |= into->count > before;
    return into->count - before;
}

static void add_operand(gathering *into, const char *operand, bool alone) {
    struct stat status;
    if (stat(operand, &status)) {
        /* FILE.pid12 must not bring in FILE.pid123. */
        int error = errno;
        if (!*operand ||
            (!add_found(into, operand, profiler_endings) && !add_found(into, operand, any_ending)))
            fail("cannot read %s: %s, and no snapshot's name starts so", operand, strerror(error));
    } else if (S_ISDIR(status.st_mode)) {
        bool slash = !*text_base_name(operand);
        if (!add_found(into, slash ? operand : text_format("%s/", operand), any_ending))
            fail("found no snapshot in the folder %s", operand);
    } else {
        const char *problem;
        snapshot *shot = snapshot_read(operand, &problem);
        if (!shot) fail("%s", problem);
        add(into, operand, shot);
        if (alone) add_found(into, operand, profiler_endings);
    }
}

gathering gather(char *const *operands, size_t count) {
    gathering found = {0};
    for (size_t i = 0; i < count; i++) add_operand(&found, operands[i], count == 1);
    return found;
}
