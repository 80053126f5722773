/* Freed blocks wait here, first in and first out, so that a late write lands where it is noticed.
 * There are a few lanes, so that threads seldom meet. The caller of these holds no lock. */
#ifndef TARN_DEBUG_QUARANTINE_H
#define TARN_DEBUG_QUARANTINE_H

#include "debug/record.h"

/* Checks a live block and takes it in, and checks those that must leave for it. Returns false if
 * another thread has just freed it. */
bool quarantine_admit(char *block, struct record *record, uint32_t trace, enum watch_end why);

/* Lets every block go, for when memory has run out. Returns whether there was any. */
bool quarantine_drain(void);

/* Under the lock that this returns, the thread may change the record of a live block. */
struct lock *quarantine_lock(void);

/* With all of these held, no block is freed or changes, though new ones appear. They come before
 * the locks of records and traces. */
void quarantine_each_lock(void (*action)(struct lock *));

#endif
