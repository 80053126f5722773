#include "page/density.h"

#include "base/tuning.h"
#include "os/memory.h"
#include "page/clear.h"
#include "page/huge.h"
#include "page/page.h"

enum { SOURCE_BITS = 8, SAMPLES = 8, LEAST_SCORE = -4, WITNESS = 0x7a4e };

/* Threads that cross here mix up their evidence, which costs at most one wrong guess. */
static struct evidence {
    _Atomic uintptr_t source, block; /* the block is 0 once it has been looked at */
    _Atomic size_t size;
    _Atomic uintptr_t thread; /* that got the block; for any other it may not be written yet */
    _Atomic size_t unseen;    /* bytes that may still be handed out before the next look */
    _Atomic bool has_witness;
    _Atomic int score; /* above 0 for dense */
} table[1 << SOURCE_BITS];

static uintptr_t this_thread(void) { return (uintptr_t)&locks_bypassed; }

static bool is_automatic(void) {
    return load_relaxed(&page_settings.huge_pages) == HUGE_PAGES_AUTOMATIC;
}

static struct evidence *evidence_of(uintptr_t source) {
    return &table[source * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SOURCE_BITS)];
}

/* A second word is tried where the first is zero, as many written words are. It is the upper half
 * of eight bytes, since the lower half of a round double is zero. */
static bool seems_zero(const char *start, size_t size) {
    return !os_word_differs(start, 0) && !os_word_differs(start + align_down(size / 3, 8) + 4, 0);
}

/* The first OS page says nothing, since even a sparse block has a header. The others that are tried
 * are unevenly spaced, so that writes at a regular stride do not meet them all. */
static bool is_dense(const char *block, size_t size, bool (*is_blank)(const char *, size_t)) {
    size_t pages = (size - 1) / os_page_size, samples = min_size(pages, SAMPLES), blank = 0;
    for (size_t i = 0; i < samples && blank <= samples / 4; i++) {
        size_t step = pages / samples;
        size_t offset = (1 + i * pages / samples + (step / 2 + 3 * i) % step) * os_page_size;
        blank += is_blank(block + offset, min_size(size - offset, os_page_size));
    }
    return blank <= samples / 4;
}

bool density_finds_dense(const char *block, size_t size) {
    return size > os_page_size && is_automatic() && is_dense(block, size, page_is_zero);
}

/* Neither lies at an end or in the middle, where a sparse block is most likely to be written. */
static uint32_t *witness_of(uintptr_t block, size_t size, bool second) {
    size_t offset = align_down(size / 10 * (second ? 7 : 3), os_page_size);
    return (uint32_t *)(block + offset + sizeof(uint64_t));
}

/* Once realloc has moved or shortened the block, a purge may have cleared its witnesses. Another
 * thread may be freeing it. */
static bool has_lost_witnesses(uintptr_t block, size_t size) {
    size_t page = page_of((void *)block);
    const struct run *run = page_tag(page) == TAG_LARGE ? page_run(page) : NULL;
    return run && load_relaxed(&run->label) &&
           os_word_differs(witness_of(block, size, false), WITNESS) &&
           os_word_differs(witness_of(block, size, true), WITNESS);
}

static void look(struct evidence *evidence, uintptr_t block) {
    size_t size = load_relaxed(&evidence->size);
    int score = load_relaxed(&evidence->score);
    store_relaxed(&evidence->block, 0);
    if (is_dense((const char *)block, size, seems_zero) ||
        (load_relaxed(&evidence->has_witness) && has_lost_witnesses(block, size)))
        score += score < 1;
    else
        score = score < 0 ? LEAST_SCORE : -1;
    store_relaxed(&evidence->score, score);
}

unsigned density_flags_in_batch(uintptr_t source, void *const *batch, size_t count) {
    struct evidence *evidence = evidence_of(source);
    if (load_relaxed(&evidence->source) != source || !is_automatic()) return PAGE_LAZY;
    uintptr_t block = load_relaxed(&evidence->block);
    for (size_t i = 0; block && i < count; i++)
        if ((uintptr_t)batch[i] == block) block = 0;
    if (unlikely(block) && load_relaxed(&evidence->thread) == this_thread()) look(evidence, block);
    return load_relaxed(&evidence->score) > 0 ? PAGE_PREFAULT : PAGE_LAZY;
}

size_t density_dice(void) {
    static THREAD_LOCAL uint32_t state;
    state = state * 1664525 + 1013904223;
    return state >> 12;
}

void density_note(uintptr_t source, const struct run *run, const char *block, size_t size) {
    if (run->state == RUN_DIRTY || !is_automatic() ||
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
    size_t interval =
        4 * DENSITY_INTERVAL - DENSITY_INTERVAL / 2 + density_dice() % DENSITY_INTERVAL;
    store_relaxed(&evidence->unseen, due ? interval : unseen - run_bytes(run));
    if (!due) return;
    store_relaxed(&evidence->thread, this_thread());
    store_relaxed(&evidence->size, size);
    store_relaxed(&evidence->has_witness, false);
    store_relaxed(&evidence->block, (uintptr_t)block);
}

/* Shorter blocks go to a thread's cache unseen. A witness costs a sparse block an OS page, so a
 * source that has proved sparse gets no more. */
void density_follow(uintptr_t source, struct run *run, char *block, bool must_be_zero) {
    struct evidence *evidence = evidence_of(source);
    size_t size = load_relaxed(&evidence->size);
    if (load_relaxed(&evidence->block) != (uintptr_t)block || size <= LARGE_CACHE_MOST_BLOCK ||
        size > run_bytes(run))
        return;
    store_relaxed(&run->label, (uint16_t)(evidence - table + 1));
    if (must_be_zero || load_relaxed(&evidence->score) == LEAST_SCORE) return;
    *witness_of((uintptr_t)block, size, false) = WITNESS;
    *witness_of((uintptr_t)block, size, true) = WITNESS;
    store_relaxed(&evidence->has_witness, true);
}

void density_note_free(const struct run *run) {
    unsigned label = load_relaxed(&run->label);
    if (likely(!label)) return;
    uintptr_t block = load_relaxed(&table[label - 1].block);
    if (block - (uintptr_t)run->start < run_bytes(run)) look(&table[label - 1], block);
}
