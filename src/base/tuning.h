/* Every number in the engine that is a choice, with its reason. Sizes are in bytes, and times in
 * milliseconds. Numbers that follow from a format or from the machine stand where they are used. */
#ifndef TARN_BASE_TUNING_H
#define TARN_BASE_TUNING_H

#include "base/compiler.h"

/* Locks */

/* About as long as a batch holds a lock. A longer wait means that the holder is not running. */
#define LOCK_SPINS 100

/* Address space and huge pages */

/* A process gets huge pages once its heap is this large, so that its last, partly used one is a
 * small part of it. */
#define HUGE_PAGE_LEAST_HEAP (4 * MIB)

/* One block of this size from malloc gets huge pages unseen: a few touches waste little of it. */
#define TRUSTED_BLOCK (16 * MIB)

/* A call site's blocks are looked at once for each so many bytes, which costs far less than their
 * page faults. */
#define DENSITY_INTERVAL (512 * KIB)

/* The kernel needs a mapping for each change of advice and each hole, and allows about 65,000. Tarn
 * causes this many, and one more for each two zones. Past that, it advises a zone at a time. */
#define FREE_SEAMS 128
#define ZONE_BYTES (32 * MIB)

/* Purged stretches this long are unmapped, which frees their page tables. A trim leaves shorter
 * ones out of core dumps, down to the size at which glibc would have unmapped them. */
#define LEAST_UNMAPPED (4 * MIB)
#define LEAST_EXCLUDED (128 * KIB)

/* To leave a stretch this long out of core dumps is worth more mappings, up to so many in all. */
#define LONG_EXCLUDED MIB
#define SEAMS_FOR_LONG_EXCLUDED 384

/* From this size on, realloc skips the blank pages of a block that it copies. */
#define LEAST_COPIED_LAZILY (16 * KIB)

/* A buffer that realloc keeps shrinking and growing is spared the shrinking after one turn for each
 * so many bytes that its thread has spared before. A million turns can then pin about 12 MiB in
 * buffers of 64 KiB. */
#define SPARED_FOR_A_TURN KIB

/* A block this long moves by remapping. For shorter ones, copying onto dirty pages is faster. */
#define LEAST_REMAPPED (32 * MIB)

/* Dirty pages */

/* What any process may keep dirty, so that a small heap never purges. It may also keep an eighth of
 * what it uses, and whatever it has needed again soon after a purge. */
#define DIRTY_FLOOR (4 * MIB)

/* Parts of huge pages may wait beyond that, up to half of what is in use, since they often merge
 * into whole ones and are dear to purge. */
#define MOST_DIRTY_FRAGMENTS (32 * MIB)

/* Beyond this and half of what is in use, the kernel may take dirty pages when it needs them. That
 * bounds what a sleeping process holds against the system. */
#define MOST_DIRTY_FIRMLY (48 * MIB)

/* A page heap or a shard's bins look at these limits after so much traffic. It makes purges large
 * enough to be worth a system call. */
#define PURGE_STEP MIB

/* Spans */

/* Most classes get spans of this length, so that an empty span of one serves another. A span is
 * longer if it would otherwise lose more than a sixteenth at its end. */
#define USUAL_SPAN (32 * KIB)
#define SPAN_WASTE_DIVISOR 16

/* Spans are cut again for another class only while the sparse ones add up to this, since frees in
 * such spans are slower. */
#define LEAST_SPARSE_TO_RECUT (2 * MIB)

/* tarn_defragment leaves a span alone that is fuller than this: to empty it would take more than
 * three bytes of copying for each one gained. */
#define DEFRAGMENT_MOST_PERCENT 75

/* A bin has fallen out of use when its shard has handed out this much from others. Its sparse spans
 * are then purged, whatever the dirty limit has learnt. */
#define STALE_BIN_BYTES (128 * MIB)

/* Call sites are kept apart once the heap is this large, so that small programs keep the shortest
 * hit. A class then opens a group for each so many bytes, which bounds what half-used spans add. */
#define SITES_LEAST_HEAP (4 * MIB)
#define BYTES_FOR_A_GROUP (96 * KIB)

/* A larger survivor pins little but itself, once its span is purged around it. */
#define SITES_MOST_BLOCK (5 * KIB)

/* Thread caches */

/* Threads that run at once seldom share a shard at this ratio. */
#define SHARDS_PER_CPU 4

/* A thread's first calls go uncached, so that a brief thread costs no cache. */
#define UNCACHED_CALLS 32

/* A stack starts with room for this many bytes, and doubles once it has missed for each so many of
 * its new size. It stops at the first of two limits, where a miss has become too rare to matter. */
#define STACK_FIRST_BYTES KIB
#define BYTES_WORTH_A_MISS (2 * KIB)
#define STACK_MOST_BYTES (256 * KIB)
#define STACK_MOST_BLOCKS 512

/* The transfer cache holds a few full stacks of each bin. */
#define TRANSFER_MOST_BYTES (2 * STACK_MOST_BYTES)

/* Up to this size, a shard's lock would cost more than touching a block's first and last page. */
#define LARGE_CACHE_MOST_BLOCK (512 * KIB)

/* Every cache may have the least capacity. All that they have beyond it comes out of one budget,
 * which is 1 MiB for each shard on larger machines. */
#define CACHE_LEAST_CAPACITY (48 * KIB)
#define CACHE_MOST_CAPACITY (8 * MIB)
#define CACHE_BUDGET (32 * MIB)

/* A cache that misses so often for want of capacity, within one step of the clock, is busy enough
 * to be worth draining those of threads that are not running. */
#define REFUSALS_TO_STEAL 512

/* Time */

/* The coarse clock's longest step. A thread that has not looked at it for longer is not running,
 * and loses its cache to one that is short of capacity. */
#define PAUSE_MS 10

/* What has sat unused for one period goes back: caches, stacks, dirty pages and sparse spans. */
#define PERIOD_MS 500

/* A busy thread reads the clock after allocating this much, each block counted with a surcharge,
 * and after so many slow calls. Either makes the clock cost under 1% of the hits between. */
#define CLOCK_MOST_BYTES (512 * KIB)
#define COUNTDOWN_SURCHARGE 256
#define CLOCK_SLOW_CALLS 16

#endif
