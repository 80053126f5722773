/* The profiler's files: their names, and which of them are kept. Calls must not overlap. */
#ifndef TARN_PROFILE_FILES_H
#define TARN_PROFILE_FILES_H

#include "profile/snapshot.h"

/* Sets FILE, after which the others are named, or with "" ends the writing. Any thread may ask
 * whether there is one. */
void files_name(const char *path);
bool files_are_named(void);

/* In a forked child, starts the files of a new process. */
void files_note_process(void);

/* Not in a child that came without the fork handlers, as from vfork. */
bool files_are_this_process(void);

/* These write a snapshot, and return 0 or an error number. The first picks the file by the reason,
 * and says so if it fails. After the snapshot at exit it writes no more. */
int files_write_own(enum snapshot_reason reason, size_t refused);
int files_write_at(const char *path);

/* A snapshot of this process, for the caller to release. */
struct text files_take_snapshot(void);

#endif
