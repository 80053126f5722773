/* The free runs. Neighbours are always merged, resident or not, so no two of them touch.
 *
 * A run with resident pages is warm, and is listed by how many it has. The others are cold, and
 * listed by length. A search thus finds the best fit among memory that is already paid for.
 *
 * The caller holds the page cache's lock. */
#ifndef TARN_PAGE_FREE_RUNS_H
#define TARN_PAGE_FREE_RUNS_H

#include "meta/run.h"

/* Sets aside the records that one free_runs_create and one free_runs_cut or run_split need. */
bool free_runs_reserve(void);

/* Adds pages that were just mapped. Returns the run that they became part of. */
struct run *free_runs_create(size_t first, size_t end);

/* Adds a run that has no tags and whose `resident` is right. Returns the run it became part of. */
struct run *free_runs_insert(struct run *run);

/* Takes the given pages out of a free run, and returns them as a run of their own. */
struct run *free_runs_cut(struct run *run, size_t first, size_t end);

/* Counts `pages` more of a free run as resident. */
void free_runs_warm(struct run *run, size_t pages);

/* Shortens a taken run to `pages`, and returns the rest. */
struct run *run_split(struct run *run, size_t pages);

/* Ends the record of a run that is not listed. */
void run_forget(struct run *run);

/* Where in a free run to put a request, so that it starts at the first resident page if it can.
 * Returns 0 if it does not fit. `alignment` is in pages. */
size_t run_place(const struct run *run, size_t pages, size_t alignment);

/* A run that has room for the request, or NULL: one with as many resident pages, one with
 * none, or any. */
struct run *free_runs_find_warm(size_t pages, size_t alignment);
struct run *free_runs_find_cold(size_t pages, size_t alignment);
struct run *free_runs_find_any(size_t pages, size_t alignment);

/* A free run is idle if it has not changed since the period began. */
void free_runs_begin_period(void);
bool run_is_idle(const struct run *run);

/* Visits the warm or the cold runs that are listed under about `least` pages or more, the largest
 * first, while `visit` returns true. It may cut the run that it is given. */
void free_runs_each(bool warm, size_t least, bool (*visit)(struct run *, void *context),
                    void *context);

/* The resident pages of all free runs. May be read without the lock. */
extern INTERNAL _Atomic size_t free_runs_stock;

#endif
