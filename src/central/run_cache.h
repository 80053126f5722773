/* Each shard keeps some short free runs, so that spans and middling blocks come and go without the
 * page cache's lock. All shards together keep to one budget, and a cache is emptied before the
 * heap would grow on its account. Everything above this layer gets its runs here. */
#ifndef TARN_CENTRAL_RUN_CACHE_H
#define TARN_CENTRAL_RUN_CACHE_H

#include "page/page.h"

/* Beside page_flags: the run may be up to a quarter longer than asked for. */
enum { RUN_ROOMY = 32 };

/* As page_take and page_release. A run may be released to any shard. */
struct run *run_cache_take(unsigned shard, size_t pages, size_t alignment, unsigned flags);
void run_cache_release(unsigned shard, struct run *run);

/* The same for each run of the list, which it empties. */
void run_cache_release_all(unsigned shard, struct list *runs);

/* How many pages a shard has, as a hint. */
size_t run_cache_pages(unsigned shard);

/* Gives the page cache the runs of every shard, or of those that nobody has used since the last
 * such call. */
void run_caches_flush(bool only_idle);

void run_caches_each_lock(void (*action)(struct lock *));

#endif
