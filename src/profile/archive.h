/* The snapshots that other processes have left beside FILE. */
#ifndef TARN_PROFILE_ARCHIVE_H
#define TARN_PROFILE_ARCHIVE_H

#include "os/module.h"

enum { ARCHIVE_PATH_SIZE = OS_PATH_SIZE + 64 };

/* Frees the stem FILE.pidPID, or for a `pid` of 0 the stem FILE, by moving its files to FILE.oldN.
 * Then bounds the number of ended processes that have files. Calls must not overlap. */
void archive_claim(const char *file, unsigned long pid);

#endif
