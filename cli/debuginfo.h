/* One ELF file's symbols and DWARF, through libdw. Addresses are those in the file. */
#pragma once

#include "snapshot.h"

typedef struct debuginfo debuginfo;

/* Where to look for the files of a process that ran elsewhere. Set before the first is opened. */
extern struct debuginfo_search {
    const char *sysroot;  /* stands for "/", or null */
    const char **folders; /* of separate debug files and unstripped binaries */
    size_t folder_count;
} debuginfo_search;

/* Opens the file of a module. Warns and returns null if it is unreadable, or is not the file that
 * was loaded at `time_ms`. */
debuginfo *debuginfo_open(const module *, double time_ms);

typedef struct {
    const char *symbol; /* mangled; null if unknown */
    const char *folder; /* what a relative `file` starts from, or null */
    const char *file;   /* null if unknown */
    int line;
} source_position;

enum { MAX_INLINED = 128 };

/* Fills in one position for each function at `address`, from the innermost inlined one to the one
 * that really runs. Returns how many: at least 1. */
size_t debuginfo_find(debuginfo *, uint64_t address, source_position positions[MAX_INLINED]);
