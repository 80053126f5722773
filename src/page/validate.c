/* One walk over every run adds up what the page heaps ought to say, and they are held against it.
 */
#include "os/memory.h"
#include "os/message.h"
#include "page/clear.h"
#include "page/heap.h"
#include "page/huge.h"
#include "page/page.h"

struct sums {
    size_t mapped;
    struct {
        size_t taken, free[RUN_STATES], free_runs;
    } heaps[PAGE_HEAPS];
};

/* What is not in memory reads as zero by itself, and reading it would bring it in. */
static void validate_zero(const struct run *run) {
    size_t step = min_size(os_page_size, PAGE_BYTES);
    for (const char *at = run->start; at < run->start + run_bytes(run); at += step) {
        unsigned char resident = 1;
        os_resident((void *)align_down((uintptr_t)at, os_page_size), os_page_size, &resident);
        ASSERT(!(resident & 1) || page_is_zero(at, step));
    }
}

static void validate_free_run(const struct run *run) {
    const struct page_heap *heap = &page_heaps[run->heap];
    size_t first = run_first(run), end = run_end(run);
    ASSERT(page_tag(first) == TAG_FREE + heap->number);
    ASSERT(page_run_if_tagged(end - 1, TAG_FREE + heap->number) == run);
    for (size_t page = first + 1; page < end - 1; page++) ASSERT(page_tag(page) == TAG_NONE);
    ASSERT(run->state == RUN_EXCLUDED || !page_heap_neighbour(heap, end, 1U << run->state));
    if (run->state >= RUN_FRESH) validate_zero(run);

    /* The kernel would fill in a clean part of a huge page that has the advice. */
    if (run->state >= RUN_CLEAN && first % HUGE_PAGE_PAGES && !tag_is_free(page_tag(first - 1)))
        ASSERT(!(huge_flags(first) & HUGE_ADVISED));
}

static void validate_run(struct run *run, void *context) {
    struct sums *sums = context;
    ASSERT(run->pages > 0 && (uintptr_t)run->start % PAGE_BYTES == 0);
    ASSERT(page_run(run_first(run)) == run && run->heap < PAGE_HEAPS);
    for (size_t page = run_first(run); page < run_end(run); page += HUGE_PAGE_PAGES)
        ASSERT(page_is_mapped(page));
    ASSERT(page_is_mapped(run_end(run) - 1));

    /* Each huge page belongs to one heap. */
    if (run_end(run) % HUGE_PAGE_PAGES) ASSERT(page_run(run_end(run))->heap == run->heap);

    sums->mapped += run->pages;
    if (tag_is_free(page_tag(run_first(run)))) {
        validate_free_run(run);
        sums->heaps[run->heap].free[run->state] += run->pages;
        sums->heaps[run->heap].free_runs++;
    } else {
        sums->heaps[run->heap].taken += run->pages;
    }
}

/* Returns how many runs are listed. */
static size_t validate_lists(const struct page_heap *heap, unsigned state) {
    size_t count = 0;
    for (size_t index = 0; heap->lists && index < LENGTH_LISTS; index++) {
        const struct list *list = &heap->lists[index][state];
        const struct link *previous = NULL;
        ASSERT(!list->first == !(heap->occupied[state][index / 64] >> index % 64 & 1));
        for (const struct link *link = list->first; link; previous = link, link = link->next) {
            const struct run *run = (const struct run *)link;
            ASSERT(link->previous == previous && run->state == state);
            ASSERT(page_run_if_tagged(run_first(run), TAG_FREE + heap->number) == run);
            ASSERT(page_heap_list_of(run->pages) == index);
            count++;
        }
        ASSERT(list->last == previous);
    }
    return count;
}

void pages_validate(void) {
    struct sums sums = {0};
    page_each_run(validate_run, &sums);
    ASSERT(sums.mapped == huge_mapped_pages());
    EACH_PAGE_HEAP(heap) {
        size_t listed = 0;
        ASSERT(load_relaxed(&heap->taken) == sums.heaps[heap->number].taken);
        for (unsigned state = 0; state < RUN_STATES; state++) {
            ASSERT(load_relaxed(&heap->free[state]) == sums.heaps[heap->number].free[state]);
            listed += validate_lists(heap, state);
        }
        ASSERT(listed == sums.heaps[heap->number].free_runs);
    }
}
