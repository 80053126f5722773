#include "page/density.h"

#include "base/tuning.h"
#include "os/memory.h"
#include "page/huge.h"
#include "page/page.h"

enum { SOURCE_BITS = 8, SAMPLES = 8, LEAST_SCORE = -2 };

/* Threads that cross here mix up their evidence, which costs at most one wrong guess. */
static struct evidence {
    _Atomic uintptr_t source, block; /* the block is 0 once it has been looked at */
    _Atomic size_t size;
    _Atomic uintptr_t thread; /* that got the block; for any other it may not be written yet */
    _Atomic size_t unseen;    /* bytes that may still be handed out before the next look */
    _Atomic int score;        /* above 0 for dense */
} table[1 << SOURCE_BITS];

static uintptr_t this_thread(void) { return (uintptr_t)&locks_bypassed; }

static struct evidence *evidence_of(uintptr_t source) {
    return &table[source * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SOURCE_BITS)];
}

/* The first OS page says nothing, since even a sparse block has a header. Of the others, a second
 * word is tried where the first is zero, as many written words are. */
static bool is_dense(uintptr_t block, size_t size) {
    size_t pages = (size - 1) / os_page_size, samples = min_size(pages, SAMPLES), blank = 0;
    for (size_t i = 0; i < samples && blank <= samples / 4; i++) {
        size_t offset = (1 + (2 * i + 1) * pages / (2 * samples)) * os_page_size;
        size_t other = offset + align_down(min_size(size - offset, os_page_size) / 3, 8);
        blank +=
            !os_word_is_set((void *)(block + offset)) && !os_word_is_set((void *)(block + other));
    }
    return blank <= samples / 4;
}

unsigned density_flags(uintptr_t source) {
    struct evidence *evidence = evidence_of(source);
    if (load_relaxed(&evidence->source) != source) return PAGE_LAZY;
    uintptr_t block = load_relaxed(&evidence->block);
    int score = load_relaxed(&evidence->score);
    if (unlikely(block) && load_relaxed(&evidence->thread) == this_thread()) {
        store_relaxed(&evidence->block, 0);
        if (is_dense(block, load_relaxed(&evidence->size)))
            score += score < 1;
        else
            score = score < 0 ? LEAST_SCORE : -1;
        store_relaxed(&evidence->score, score);
    }
    return score > 0 ? 0 : PAGE_LAZY;
}

void density_note(uintptr_t source, const struct run *run, const char *block, size_t size) {
    if (run->state == RUN_DIRTY ||
        load_relaxed(&page_settings.huge_pages) != HUGE_PAGES_AUTOMATIC ||
        huge_mapped_pages() < HUGE_PAGE_LEAST_HEAP / PAGE_BYTES || !huge_pages_exist())
        return;
    struct evidence *evidence = evidence_of(source);
    size_t unseen = load_relaxed(&evidence->unseen);
    if (load_relaxed(&evidence->source) != source) {
        store_relaxed(&evidence->source, source);
        store_relaxed(&evidence->score, 0);
        unseen = 0;
    }

    /* A block that is waiting for its thread keeps its place for a while longer. */
    size_t patience = load_relaxed(&evidence->block) && unseen ? 0 : 3 * DENSITY_INTERVAL;
    bool due = unseen <= run_bytes(run) + patience;
    store_relaxed(&evidence->unseen, due ? 4 * DENSITY_INTERVAL : unseen - run_bytes(run));
    if (!due) return;
    store_relaxed(&evidence->thread, this_thread());
    store_relaxed(&evidence->size, size);
    store_relaxed(&evidence->block, (uintptr_t)block);
}
