/* The profiler's choice of blocks to follow.
 *
 * Sampling by bytes misses what pins memory, since a block of 16 bytes can hold a whole span. So
 * blocks are picked in two steps, whose chances are known and give each sample its weight:
 *
 * 1. A countdown picks candidates. Each block counts for its size and a surcharge, so that about
 *    one in 240 of even the smallest is picked.
 * 2. A candidate's innermost frames tell its place in the program. A place that has given few
 *    samples keeps every candidate, and a busy one as few as one in eight.
 */
#include "malloc/general.h"
#include "malloc/thread.h"
#include "os/stack.h"
#include "profile/profile.h"
#include "profile/samples.h"

/* In bytes. Gaps between candidates are uniform around their mean. */
enum { MEAN_GAP = 64 * KIB, GAP_SPREAD = 48 * KIB, ALWAYS_SAMPLED = 512 * KIB };
_Static_assert(MEAN_GAP - GAP_SPREAD / 2 > SMALL_MOST + COUNTDOWN_SURCHARGE,
               "no block spans a whole gap");

enum {
    PLACE_FRAMES = 5,
    PLACES = 4096,
    SAMPLES_TO_HALVE = 256,
    MOST_HALVINGS = 3,
    MOST_FRAMES = 64
};

/* A process starts with every block as a candidate, so that a small one is seen whole. */
enum { OPENING_BLOCKS = 512 };

static THREAD_LOCAL uint64_t random_state; /* 0 until the thread's countdown has started */

static _Atomic uint16_t place_samples[PLACES];
static _Atomic size_t openings;

static size_t random_below(size_t bound) {
    random_state = random_state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (size_t)((random_state >> 32) * bound >> 32);
}

/* Returns the number of blocks that this one stands for as a candidate, or 0 if it is none. */
static double pick_candidate(size_t size) {
    if (size > SMALL_MOST) return 1;
    if (!random_state) {
        size_t number = atomic_fetch_add_explicit(&openings, 1, memory_order_relaxed);
        self.until_sample = 0;
        if (number < OPENING_BLOCKS) return 1;
        random_state = stack_hash((void *[]){&self, (void *)number}, 2) | 1;
        self.until_sample =
            (ptrdiff_t)random_below(MEAN_GAP) - (ptrdiff_t)(size + COUNTDOWN_SURCHARGE);
        if (self.until_sample >= 0) return 0;
    }
    self.until_sample += MEAN_GAP - GAP_SPREAD / 2 + (ptrdiff_t)random_below(GAP_SPREAD);
    return (double)MEAN_GAP / (double)(size + COUNTDOWN_SURCHARGE);
}

static NOINLINE void consider(void *block, size_t size) {
    double weight = pick_candidate(size);
    if (size <= SMALL_MOST) thread_rearm();
    if (!block || weight == 0) return;

    void *frames[MOST_FRAMES];
    size_t depth = os_stack_capture(frames, PLACE_FRAMES);
    _Atomic uint16_t *given = &place_samples[stack_hash(frames, depth) % PLACES];
    unsigned count = load_relaxed(given), halvings = count / SAMPLES_TO_HALVE;
    size_t chance = clamp_size(size, ALWAYS_SAMPLED >> halvings, ALWAYS_SAMPLED);
    if (random_state) {
        if (random_below(ALWAYS_SAMPLED) >= chance) return;
        weight *= (double)ALWAYS_SAMPLED / (double)chance;
    }
    if (halvings < MOST_HALVINGS) store_relaxed(given, (uint16_t)(count + 1));
    if (depth == PLACE_FRAMES) depth = os_stack_capture(frames, MOST_FRAMES);
    sample_add(block, weight, frames, depth);
}

static void forget(void *block) {
    struct sample *sample = is_marked(block) ? sample_detach(block) : NULL;
    if (sample) sample_drop(sample);
}

/* The result counts as a new block, unless it is a large one whose run has not changed. */
static void *resize(void *block, size_t size) {
    size_t room = size > SMALL_MOST ? general_usable_size(block) : 0;
    struct sample *sample = is_marked(block) ? sample_detach(block) : NULL;
    void *resized = general_resize(block, size);
    bool same = !resized || (room && resized == block && room == general_usable_size(block));
    if (sample) (same ? sample_attach : sample_drop)(sample);
    if (!same && (thread_count(size) || size > SMALL_MOST)) consider(resized, size);
    return resized;
}

static void each_lock(void (*action)(struct lock *)) { action(&samples.lock); }

const struct sampler profiler = {consider, forget, resize, samples_drop_heap, each_lock};
