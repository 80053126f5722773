/* The page map: from any address to its page's tag and run, in two levels and without a lock.
 *
 *     address:  | ignored | 15 bits: leaf | 15 bits: page in the leaf | 13 bits: byte |
 *
 * The root holds each leaf's distance from a leaf of zero tags. An entry that was never set thus
 * leads to "no tag", and a lookup needs no test for null or foreign pointers. Leaves are never
 * freed. A page's entries are written only by whoever holds its run.
 *
 * The root wraps at 8 TiB, so that a small process maps little. Tarn refuses memory whose entry
 * serves other addresses, and the heap starts where the program, its libraries and its stacks do
 * not lie a multiple of that away. */
#ifndef TARN_META_PAGE_MAP_H
#define TARN_META_PAGE_MAP_H

#include "meta/run.h"

enum { MOST_SHARDS = 60, TAG_SHARD_SHIFT = 10, TAG_BIN_MASK = (1 << TAG_SHARD_SHIFT) - 1 };

/* A page of one of malloc's spans has the tag of its shard plus the number of its bin. The rest: */
enum page_tag {
    TAG_NONE = 0,
    TAG_CHECKED = (MOST_SHARDS + 1) << TAG_SHARD_SHIFT, /* a span of malloc's: see central.h */
    TAG_LARGE,                                          /* the first page of a large block */
    TAG_CACHED, /* the first page of a run that its holder keeps for reuse */
    TAG_POOL,
    TAG_ARENA,
    TAG_FREE = TAG_CHECKED + 128,    /* plus its heap: the first and the last page of a free run */
    TAG_PRIVATE = TAG_CHECKED + 256, /* plus its class: a private heap's */
};

static inline unsigned shard_tag(unsigned shard) { return (shard + 1) << TAG_SHARD_SHIFT; }
static inline unsigned tag_shard(unsigned tag) { return (tag >> TAG_SHARD_SHIFT) - 1; }
static inline bool tag_names_bin(unsigned tag) { return tag_shard(tag) < MOST_SHARDS; }
static inline bool tag_is_free(unsigned tag) { return tag >= TAG_FREE && tag < TAG_PRIVATE; }
static inline bool tag_is_private(unsigned tag) { return tag >= TAG_PRIVATE; }

#define LEAF_SHIFT 28
#define LEAF_PAGES ((size_t)1 << (LEAF_SHIFT - PAGE_SHIFT))
#define ROOT_LEAVES ((size_t)1 << (sizeof(void *) == 8 ? 15 : 32 - LEAF_SHIFT))

struct leaf {
    _Atomic uint16_t tags[LEAF_PAGES];
    size_t first_page;
    _Atomic uint8_t huge_pages[LEAF_PAGES / HUGE_PAGE_PAGES]; /* see page/huge.h */
    _Atomic(struct run *) runs[LEAF_PAGES]; /* valid for tagged pages, and a run's first */
};

extern INTERNAL struct page_map {
    _Atomic uint16_t absent[LEAF_PAGES];
    _Atomic uintptr_t root[ROOT_LEAVES];
} page_map;

/* Of a page without a leaf, only `tags` may be read. */
ALWAYS_INLINE struct leaf *page_leaf(size_t page) {
    uintptr_t distance = load_relaxed(&page_map.root[page / LEAF_PAGES % ROOT_LEAVES]);
    return (struct leaf *)((uintptr_t)&page_map + distance);
}

static inline bool page_has_leaf(size_t page) {
    uintptr_t distance = atomic_load(&page_map.root[page / LEAF_PAGES % ROOT_LEAVES]);
    return distance && page_leaf(page)->first_page == align_down(page, LEAF_PAGES);
}

ALWAYS_INLINE unsigned page_tag(size_t page) {
    return load_relaxed(&page_leaf(page)->tags[page % LEAF_PAGES]);
}

ALWAYS_INLINE struct run *page_run(size_t page) {
    return load_relaxed(&page_leaf(page)->runs[page % LEAF_PAGES]);
}

/* page_tag for `free`, where every instruction counts. */
ALWAYS_INLINE size_t address_tag(const void *address) {
    size_t page = page_of(address);
    settle_in_register(page);
    size_t index = page % LEAF_PAGES;
    uintptr_t leaf = (uintptr_t)&page_map;
    settle_in_register(leaf);
    leaf +=
        load_quickly(uintptr_t, &((struct page_map *)leaf)->root[page / LEAF_PAGES % ROOT_LEAVES]);
    settle_in_register(leaf);
    return load_quickly(uint16_t, &((struct leaf *)leaf)->tags[index]);
}

/* The page's run, or NULL if the page has another tag. */
ALWAYS_INLINE struct run *page_run_if_tagged(size_t page, unsigned tag) {
    struct leaf *leaf = page_leaf(page);
    if (load_relaxed(&leaf->tags[page % LEAF_PAGES]) != tag) return NULL;
    struct run *run = load_relaxed(&leaf->runs[page % LEAF_PAGES]);
    assume(run);
    return run;
}

static inline void page_mark(size_t page, struct run *run, unsigned tag) {
    struct leaf *leaf = page_leaf(page);
    store_relaxed(&leaf->runs[page % LEAF_PAGES], run);
    store_relaxed(&leaf->tags[page % LEAF_PAGES], (uint16_t)tag);
}

/* Leads every page of the run to it. Marking with TAG_NONE undoes that. */
static inline void run_mark(struct run *run, unsigned tag) {
    for (size_t page = run_first(run), end = run_end(run); page < end; page++)
        page_mark(page, run, tag);
}

/* Makes sure that the pages have leaves. */
bool page_map_cover(struct page_range range);

/* Gives back what the map spends on pages that are about to be unmapped. */
void page_map_forget(struct page_range range);

#endif
