/* The profiler's choice of blocks to follow.
 *
 * Sampling by bytes misses what pins memory, since a block of 16 bytes can hold a whole span. So
 * blocks are picked in two steps, whose chances are known and give each sample its weight:
 *
 * 1. A countdown picks candidates, a gap of `profiler_gap` bytes apart on average. Each block
 *    counts for its size and a surcharge, so that even the smallest are picked now and then.
 * 2. A candidate's innermost frames tell its place in the program. A place that has given few
 *    samples keeps every candidate, and a busy one as few as one in eight.
 */
#include "malloc/general.h"
#include "malloc/thread.h"
#include "os/stack.h"
#include "profile/peak.h"
#include "profile/profile.h"
#include "profile/samples.h"

enum { PLACE_FRAMES = 5, PLACES = 4096, SAMPLES_TO_HALVE = 256, MOST_HALVINGS = 3 };

/* A process starts with every block as a candidate, so that a small one is seen whole. That slows
 * the frees in the first span of each class for good, which a gap meant to cost nothing rules out.
 */
enum { OPENING_BLOCKS = 512, LONGEST_OPENED_GAP = 512 * KIB };

/* Each thread has two countdowns. That of malloc is `self.until_sample`. */
enum stream { FROM_MALLOC, FROM_OWNERS, STREAMS };
static THREAD_LOCAL ptrdiff_t until_owned_sample;
static THREAD_LOCAL bool counting[STREAMS];
static _Atomic size_t openings[STREAMS];

static THREAD_LOCAL uint64_t random_state; /* 0 until one of the thread's countdowns has started */
static _Atomic uint16_t place_samples[PLACES];

/* `bound` is below 2^32. */
static size_t random_below(size_t bound) {
    random_state = random_state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (size_t)((random_state >> 32) * bound >> 32);
}

static size_t cost_of(size_t size) { return granules_of(size) * BLOCK_ALIGNMENT; }

/* For a small block that has run the countdown `*left` out. Sets that again, and returns the number
 * of blocks that this one stands for as a candidate, or 0 if it is none. */
static double pick_candidate(enum stream stream, ptrdiff_t *left, size_t cost) {
    size_t mean = load_relaxed(&profiler_gap), least = mean - mean / 8 * 3, spread = mean / 8 * 6;
    if (!counting[stream]) {
        size_t number = atomic_fetch_add_explicit(&openings[stream], 1, memory_order_relaxed);
        *left = 0;
        if (number < OPENING_BLOCKS && mean <= LONGEST_OPENED_GAP) return 1;
        counting[stream] = true;
        random_state = stack_hash((void *[]){left, (void *)number}, 2) | 1;
        *left = (ptrdiff_t)random_below(mean) - (ptrdiff_t)cost;
    }
    if (cost >= least + spread) {
        *left = (ptrdiff_t)random_below(mean);
        return 1;
    }
    /* A block answers for each gap that ends within it. Large blocks have ended the others. */
    unsigned ends = 0;
    for (; *left < 0; *left += (ptrdiff_t)(least + random_below(spread)))
        ends += *left >= -(ptrdiff_t)cost;
    return (double)ends * (double)mean / (double)cost;
}

static NOINLINE void sample_candidate(struct sample *sample) {
    void *frames[SITE_MOST_FRAMES + 1];
    size_t depth = os_stack_capture(frames, PLACE_FRAMES);
    _Atomic uint16_t *given = &place_samples[stack_hash(frames, depth) % PLACES];
    unsigned count = load_relaxed(given), halvings = count / SAMPLES_TO_HALVE;
    size_t always = load_relaxed(&profiler_gap) << MOST_HALVINGS;
    size_t chance = clamp_size(max_size(sample->size, BLOCK_ALIGNMENT), always >> halvings, always);
    if (random_state) {
        if (random_below(always) >= chance) return;
        sample->weight *= (double)always / (double)chance;
    }
    if (halvings < MOST_HALVINGS) store_relaxed(given, (uint16_t)(count + 1));
    if (depth == PLACE_FRAMES) depth = os_stack_capture(frames, COUNT_OF(frames));
    sample_add(sample, frames, depth);
    if (peak_is_due(0)) peak_look(0);
}

/* Takes the sample of a block that is about to go. The heap may be at its highest until then. */
static struct sample *detach(const struct sampled_owner *owner, const void *block) {
    struct sample *sample = is_marked(block) ? sample_detach(owner, block) : NULL;
    if (!sample || !peak_is_due(0)) return sample;
    size_t bytes = sample_bytes(sample);
    sample_attach(sample);
    peak_look(bytes);
    return sample_detach(owner, block);
}

/* malloc and private heaps */

static void consider(void *block, size_t size) {
    double weight = 1;
    if (size <= SMALL_MOST) {
        weight = pick_candidate(FROM_MALLOC, &self.until_sample, cost_of(size));
        thread_rearm();
    }
    if (block && weight > 0)
        sample_candidate(&(struct sample){.block = block, .size = size, .weight = weight});
}

static void forget(void *block) {
    struct sample *sample = unlikely(is_marked(block)) ? detach(NULL, block) : NULL;
    if (sample) sample_drop(sample);
}

/* The result counts as a new block, unless it is a large one whose run has not changed. */
static void *resize(void *block, size_t size) {
    size_t room = size > SMALL_MOST ? general_usable_size(block) : 0;
    bool shrinks = is_marked(block) && size < general_usable_size(block) / 2;
    struct sample *sample = shrinks            ? detach(NULL, block)
                            : is_marked(block) ? sample_detach(NULL, block)
                                               : NULL;
    void *resized = general_resize(block, size);
    bool same = !resized || (room && resized == block && room == general_usable_size(block));
    same |= resized == block && guarded_owns(block); /* it lies outside the heap */
    if (sample) (same ? sample_attach : sample_drop)(sample);
    if (!same && (thread_count(size) || size > SMALL_MOST)) consider(resized, size);
    return resized;
}

static void forget_heap(struct tarn_heap *heap) {
    peak_look_before(samples_bytes_of_heap(heap));
    samples_drop_heap(heap);
}

/* Pools, multipools and arenas */

static void consider_owned(struct sampled_owner *owner, void *block, size_t size, uint64_t serial) {
    double weight = 1;
    if (size <= SMALL_MOST) {
        if (likely((until_owned_sample -= (ptrdiff_t)cost_of(size)) >= 0)) return;
        weight = pick_candidate(FROM_OWNERS, &until_owned_sample, cost_of(size));
    }
    if (block && weight > 0)
        sample_candidate(&(struct sample){
            .block = block, .size = size, .weight = weight, .owner = owner, .serial = serial});
}

static void forget_owned(struct sampled_owner *owner, void *block) {
    struct sample *sample = detach(owner, block);
    if (sample) sample_drop(sample);
}

static void follow_owned(struct sampled_owner *owner, void *from, void *to) {
    struct sample *sample = is_marked(from) ? sample_detach(owner, from) : NULL;
    if (!sample) return;
    sample->block = to;
    sample_attach(sample);
}

static void forget_owned_after(struct sampled_owner *owner, uint64_t serial) {
    size_t bytes = samples_bytes_after(owner, serial);
    if (!bytes) return;
    peak_look_before(bytes);
    samples_drop_after(owner, serial);
}

static void close_owner(struct sampled_owner *owner) {
    forget_owned_after(owner, 0);
    sampled_owner_free(owner);
}

static void each_lock(void (*action)(struct lock *)) { action(&samples.lock); }

const struct sampler profiler = {.consider = consider,
                                 .forget = forget,
                                 .resize = resize,
                                 .forget_heap = forget_heap,
                                 .each_lock = each_lock,
                                 .note_refusal = peak_note_refusal,
                                 .open_owner = sampled_owner_make,
                                 .consider_owned = consider_owned,
                                 .forget_owned = forget_owned,
                                 .follow_owned = follow_owned,
                                 .forget_owned_after = forget_owned_after,
                                 .close_owner = close_owner};
