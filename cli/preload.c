/* Finds libtarn-malloc from the command's own place, so that an installed tree can be moved. */
#include "run.h"
#include "support.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LIBRARY "libtarn-malloc.so"

/* The loader splits LD_PRELOAD at spaces and colons, expands $, and has no way to quote them. */
static bool loader_accepts(const char *path) { return !strpbrk(path, " :$"); }

static char *find_library(void) {
    char *self = realpath("/proc/self/exe", NULL);
    if (!self) fail("cannot find the command's own file: /proc/self/exe: %s", strerror(errno));
    const char *folder = dirname(self);
    char *installed = text_format("%s/" TARN_BIN_TO_LIB "/" LIBRARY, folder);
    char *library = realpath(installed, NULL);
    if (!library) library = realpath(text_format("%s/../lib/" LIBRARY, folder), NULL);
    if (!library) fail("cannot find %s; keep it with the command when moving Tarn", installed);
    return library;
}

/* A folder that only this user can change: whoever can, runs code in the program. */
static char *link_folder(void) {
    const char *base = getenv("TMPDIR");
    if (!base || *base != '/' || !loader_accepts(base)) base = "/tmp";
    char *folder = text_format("%s/tarn-%u", base, geteuid());
    struct stat status;
    if ((mkdir(folder, 0755) && errno != EEXIST) || lstat(folder, &status))
        fail("cannot create %s: %s", folder, strerror(errno));
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
        status.st_mode & (S_IWGRP | S_IWOTH))
        fail("%s is not a folder that only you can change; remove it or set TMPDIR", folder);
    return folder;
}

/* The link must outlive this process, for its children. Later runs reuse its name, which starts
 * with the library's: that is how Tarn tells its own frames from the program's. */
static char *link_to(const char *library) {
    struct stat status;
    if (stat(library, &status)) fail("cannot read %s: %s", library, strerror(errno));
    char *link = text_format("%s/" LIBRARY ".%jx-%jx", link_folder(), (uintmax_t)status.st_dev,
                             (uintmax_t)status.st_ino);
    char *fresh = text_format("%s.%d", link, getpid());
    unlink(fresh);
    if (symlink(library, fresh) || rename(fresh, link))
        fail("cannot create %s: %s", link, strerror(errno));
    return link;
}

char *preload_path(void) {
    char *library = find_library();
    return loader_accepts(library) ? library : link_to(library);
}
