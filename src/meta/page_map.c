#include "meta/page_map.h"

#include "meta/metadata.h"
#include "os/memory.h"

struct page_map page_map;

/* Of two threads that add the same leaf, one wastes its own, untouched. */
bool page_map_cover(struct page_range range) {
    for (size_t page = align_down(range.first, LEAF_PAGES); page < range.end; page += LEAF_PAGES) {
        _Atomic uintptr_t *entry = &page_map.root[page / LEAF_PAGES % ROOT_LEAVES];
        struct leaf *leaf = load_relaxed(entry) ? NULL : metadata_allocate_lasting(sizeof *leaf);
        if (leaf) {
            uintptr_t none = 0;
            leaf->first_page = page;
            atomic_compare_exchange_strong(entry, &none, (uintptr_t)leaf - (uintptr_t)&page_map);
        }
        if (!page_has_leaf(page)) return false;
    }
    return true;
}

static void purge_between(void *from, void *to) {
    uintptr_t start = align_up((uintptr_t)from, os_page_size);
    uintptr_t end = align_down((uintptr_t)to, os_page_size);
    if (start < end) os_purge((void *)start, end - start);
}

void page_map_forget(struct page_range range) {
    for (size_t first = range.first, count; first < range.end; first += count) {
        struct leaf *leaf = page_leaf(first);
        size_t index = first % LEAF_PAGES;
        count = min_size(range.end - first, LEAF_PAGES - index);
        purge_between(leaf->tags + index, leaf->tags + index + count);
        purge_between(leaf->runs + index, leaf->runs + index + count);
    }
}
