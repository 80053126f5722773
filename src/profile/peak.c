/* A peak is known only when the heap starts to fall, so that is when it is written, just before the
 * free that shows the fall. A process that is killed never falls, so a rising heap is written too,
 * but far less often. Each snapshot needs a heap larger than the last by a fixed factor, and takes
 * time in proportion to the heap: all of them cost at most 17 times the last. */
#include "profile/peak.h"

#include "os/memory.h"
#include "os/report.h"
#include "page/page.h"
#include "profile/profile.h"
#include "profile/samples.h"
#include "runtime/options.h"

#define LEAST_PEAK (8 * MIB)
#define LEAST_STEP MIB

/* As fractions of the last peak. */
enum { STEP_DIVISOR = 64, FALLING_DIVISOR = 16, RISING_DIVISOR = 2 };

/* When the system refuses memory, it would refuse that for the snapshot's text too. This address
 * space is never touched, and is given up then. */
#define RESERVE_BYTES (8 * MIB)

static _Atomic bool started;
static _Atomic(void *) reserve;
static _Atomic size_t looked_at;  /* the sampled bytes at the last look */
static _Atomic size_t written_at; /* the heap's size at the last peak that was written */

/* Under the lock of the files: the process's size then, and the heap's at the last refusal. */
static size_t process_at_peak, refused_at;

static size_t held_bytes(void) { return page_counts().held * PAGE_BYTES; }

/* The process's memory without Tarn's free pages, which need not all be resident. */
static size_t process_size(void) {
    size_t anonymous = os_footprint().anonymous, dirty = page_counts().dirty * PAGE_BYTES;
    return anonymous ? anonymous - min_size(dirty, anonymous / 2) : held_bytes();
}

void peak_start(void) {
    store_relaxed(&reserve, os_map(RESERVE_BYTES, 0));
    atomic_store(&started, true);
}

void peak_note_fork(void) {
    store_relaxed(&written_at, min_size(held_bytes(), load_relaxed(&written_at)));
    process_at_peak = refused_at = 0;
}

bool peak_is_due(size_t leaving) {
    size_t now = excess_over(load_relaxed(&samples.bytes), leaving),
           then = load_relaxed(&looked_at);
    return (now > then ? now - then : then - now) >=
           max_size(load_relaxed(&written_at) / STEP_DIVISOR, LEAST_STEP);
}

static size_t size_to_beat(bool falling) {
    size_t last = load_relaxed(&written_at);
    return max_size(last + last / (falling ? FALLING_DIVISOR : RISING_DIVISOR), LEAST_PEAK);
}

/* Pages that blocks hold need not be resident, and the process has more than the heap in it, so the
 * smaller of the two is near the truth. A larger heap in a process that has shrunk is no peak. */
static bool claim_peak(size_t falling) {
    size_t process = process_size(), heap = min_size(held_bytes(), process);
    if (heap < size_to_beat(falling) || process < process_at_peak / 4 * 3) return false;
    store_relaxed(&written_at, heap);
    process_at_peak = process;
    return true;
}

void peak_look(size_t leaving) {
    store_relaxed(&looked_at, excess_over(load_relaxed(&samples.bytes), leaving));
    if (options.profile_peak && atomic_load(&started) && held_bytes() >= size_to_beat(leaving))
        profile_write_in_passing(SNAPSHOT_PEAK, claim_peak, leaving);
}

/* A program may meet many refusals, or probe with absurd sizes long before the one that matters. */
static bool claim_refusal(size_t size) {
    (void)size;
    size_t held = held_bytes() + 1;
    if (held <= refused_at + refused_at / FALLING_DIVISOR) return false;
    refused_at = held;
    void *spare = atomic_exchange(&reserve, NULL);
    if (spare) os_unmap(spare, RESERVE_BYTES);
    return true;
}

void peak_note_refusal(size_t size) {
    if (atomic_load(&started) && profile_write_in_passing(SNAPSHOT_REFUSAL, claim_refusal, size))
        store_relaxed(&reserve, os_map(RESERVE_BYTES, 0));
}
