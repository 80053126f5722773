#include "meta/page_map.h"

#include "meta/metadata.h"
#include "os/memory.h"

struct page_map page_map;

bool page_map_cover(size_t first, size_t end) {
    if ((end - 1) / LEAF_PAGES >= ROOT_LEAVES) return false;
    for (size_t page = align_down(first, LEAF_PAGES); page < end; page += LEAF_PAGES) {
        if (page_has_leaf(page)) continue;
        struct leaf *leaf = metadata_allocate(sizeof *leaf, METADATA_SHARED);
        if (!leaf) return false;
        store_relaxed(&page_map.root[page / LEAF_PAGES], (uintptr_t)leaf - (uintptr_t)&page_map);
    }
    return true;
}

static void purge_between(void *from, void *to) {
    uintptr_t start = align_up((uintptr_t)from, os_page_size);
    uintptr_t end = align_down((uintptr_t)to, os_page_size);
    if (start < end) os_purge((void *)start, end - start);
}

void page_map_forget(size_t first, size_t end) {
    while (first < end) {
        struct leaf *leaf = page_leaf(first);
        size_t index = first % LEAF_PAGES, count = min_size(end - first, LEAF_PAGES - index);
        purge_between(leaf->tags + index, leaf->tags + index + count);
        purge_between(leaf->runs + index, leaf->runs + index + count);
        first += count;
    }
}
