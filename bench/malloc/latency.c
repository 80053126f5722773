/* malloc_latency [PATTERN]: times every single call of one pattern, or lists the patterns. Prints
 * the median, the 99.9th percentile and the worst, in nanoseconds, for malloc and then for free. */
#include "support.h"

enum { LONGEST_COUNTED = 256 * 1024 };

/* Exact to the nanosecond, and static, so that it stays out of the heap under test. */
typedef struct {
    uint32_t counts[LONGEST_COUNTED + 1];
    uint64_t total, worst;
} histogram;

static histogram mallocs, frees, clock_alone;

static void record(histogram *times, uint64_t start) {
    uint64_t taken = nanoseconds() - start;
    times->counts[taken < LONGEST_COUNTED ? taken : LONGEST_COUNTED]++;
    times->total++;
    if (taken > times->worst) times->worst = taken;
}

static uint64_t quantile(const histogram *times, uint64_t thousandths) {
    uint64_t seen = 0;
    for (size_t taken = 0; taken < LONGEST_COUNTED; taken++) {
        seen += times->counts[taken];
        if (seen * 1000 >= times->total * thousandths) return taken;
    }
    return times->worst;
}

static char *timed_malloc(size_t size) {
    uint64_t start = nanoseconds();
    char *block = malloc(size);
    record(&mallocs, start);
    touch(must(block), size);
    return block;
}

static void timed_free(char *block) {
    if (!block) return;
    uint64_t start = nanoseconds();
    free(block);
    record(&frees, start);
}

enum { SLOTS = 1000000 };
static char *held[SLOTS];

static void replace(size_t slots, size_t steps, size_t doublings) {
    uint64_t state = 1;
    for (size_t step = 0; step < steps; step++) {
        char **slot = &held[below(&state, slots)];
        timed_free(*slot);
        *slot = timed_malloc(spread_size(&state, 8, doublings));
    }
}

/* Random replacement among blocks of up to 1 KiB. */
static void steady(void) { replace(20000, 2000000, 7); }

/* The same with blocks of up to 256 KiB. */
static void mixed(void) { replace(4000, 1000000, 15); }

static uint64_t fill(size_t count, uint64_t state) {
    for (size_t i = 0; i < count; i++) held[i] = timed_malloc(small_size(&state));
    return state;
}

static void empty(size_t count) {
    for (size_t i = 0; i < count; i++) timed_free(held[i]);
}

/* The heap grows to about 150 MiB and empties, so calls meet page faults and purges. */
static void spike(void) {
    for (int round = 0; round < 2; round++) {
        fill(SLOTS, round);
        empty(SLOTS);
    }
}

enum { BATCHES = 100, BATCH = 20000 };
static pthread_barrier_t change_over;

static uint64_t fill_or_empty(size_t index) {
    uint64_t state = 1;
    for (int batch = 0; batch < BATCHES; batch++) {
        if (index == 0) state = fill(BATCH, state);
        pthread_barrier_wait(&change_over);
        if (index == 1) empty(BATCH);
        pthread_barrier_wait(&change_over);
    }
    return 0;
}

/* One thread allocates batches, and another frees them. */
static void remote(void) {
    pthread_barrier_init(&change_over, NULL, 2);
    run_workers(2, fill_or_empty);
}

/* Takes off the time that reading the clock adds to every sample. */
static void print_times(const histogram *times) {
    uint64_t overhead = quantile(&clock_alone, 500);
    uint64_t figures[] = {quantile(times, 500), quantile(times, 999), times->worst};
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        printf("%llu ", (unsigned long long)(figures[i] > overhead ? figures[i] - overhead : 0));
    putchar('\n');
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } patterns[] = {{"steady", steady}, {"mixed", mixed}, {"spike", spike}, {"remote", remote}};

    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        if (argc == 1) puts(patterns[i].name);
        if (argc != 2 || strcmp(argv[1], patterns[i].name) != 0) continue;
        for (int sample = 0; sample < 100000; sample++) record(&clock_alone, nanoseconds());
        patterns[i].run();
        print_times(&mallocs);
        print_times(&frees);
        return 0;
    }
    if (argc > 1) fputs("usage: malloc_latency [PATTERN]; with none, it lists them\n", stderr);
    return argc > 1 ? 2 : 0;
}
