/* Every cell of the table in docs/misuse.md, which this reads. Each mistake is made in a child, and
 * must be stopped exactly when the cell says, with a message that names it. With the argument
 * `debug` it checks the last column on every face that the debug mode covers. */
#include "faces.h"

#include "support/process.h"

#include <pthread.h>
#include <stdio.h>
#include <tarn/tarn.h>

enum { SMALL = 64, LARGE = 100000, NEIGHBOURS = 8 };

/* The victim lies among live blocks. */
static size_t size;
static char *victim, *neighbours[NEIGHBOURS];

static _Alignas(64) char global[256];

static void say(const char *words) { assert_true(write(STDERR_FILENO, words, strlen(words)) > 0); }

/* Nothing may stop the program before this call, and "at once" is before it has returned. */
#define WRONG(call) (say("[before]"), (void)(call), say("[after]"))

static void free_twice(void) {
    face_free(victim, size);
    WRONG(face_free(victim, size));
}

static void *free_victim_and_others(void *unused) {
    face_free(victim, size);
    for (size_t i = 0; i < NEIGHBOURS; i += 2) face_free(neighbours[i], size);
    return unused;
}

static void free_twice_apart(void) {
    free_victim_and_others(NULL);
    WRONG(face_free(victim, size));
}

static void free_twice_in_two_threads(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, free_victim_and_others, NULL);
    pthread_join(thread, NULL);
    WRONG(face_free(victim, size));
}

/* Debug mode keeps the block in quarantine instead. */
static void free_twice_around_reuse(void) {
    face_free(victim, size);
    for (int i = 0; i < 2000 && face_allocate(size) != victim; i++) continue;
    WRONG(face_free(victim, size));
}

static void resize_freed(void) {
    face_free(victim, size);
    face_free(neighbours[0], size);
    WRONG(face_resize(victim, size, size + 32));
}

static void free_interior(void) { WRONG(face_free(victim + 16, size)); }
static void resize_interior(void) { WRONG(face_resize(victim + 16, size, size + 32)); }
static void free_foreign(void) { WRONG(face_free(global + 64, size)); }

static void free_from_another_pool(void) {
    void *stranger = tarn_pool_alloc(tarn_pool_create(size, NULL));
    WRONG(face_free(stranger, size));
}

static void free_foreign_and_allocate(void) {
    free_foreign();
    face_allocate(size);
}

static void free_interior_and_allocate(void) {
    free_interior();
    face_allocate(size);
}

static void free_with_wrong_size(void) { WRONG(face_free(victim, size / 2)); }
static void write_past_end(void) { WRONG(victim[size] ^= 0x40); }

static void write_after_free(void) {
    face_free(victim, size);
    WRONG(victim[size / 2] ^= 0x40);
}

static const struct mistake {
    const char *row;
    void (*make)(void);
    size_t size;
    const char *words, *other_words; /* its message has one of these */
} mistakes[] = {
    {"Free twice in a row", free_twice, SMALL, "double free", NULL},
    {"Free twice, with other frees between", free_twice_apart, SMALL, "double free", NULL},
    {"Free twice, in two threads", free_twice_in_two_threads, SMALL, "double free", NULL},
    {"Free a large block twice", free_twice_apart, LARGE, "double free", NULL},
    {"Free again once the address is in use again", free_twice_around_reuse, SMALL, "double free",
     NULL},
    {"Resize a freed block", resize_freed, SMALL, "double free", "after free"},
    {"Free an interior pointer", free_interior, SMALL, "interior", "not a block"},
    {"Free an interior pointer, and allocate next", free_interior_and_allocate, SMALL, "interior",
     "not a block"},
    {"Free an interior pointer of a large block", free_interior, LARGE, "interior", "not a block"},
    {"Resize an interior pointer", resize_interior, SMALL, "interior", "not a block"},
    {"Free a foreign pointer", free_foreign, SMALL, "foreign", "not a block"},
    {"Free a foreign pointer, and allocate next", free_foreign_and_allocate, SMALL, "foreign",
     "not a block"},
    {"Free another pool's object", free_from_another_pool, SMALL, "pool", "not a block"},
    {"Free with the wrong size", free_with_wrong_size, SMALL, "wrong size", NULL},
    {"Write past the end", write_past_end, SMALL, "overflow", NULL},
    {"Write after free", write_after_free, SMALL, "after free", NULL},
};

static struct {
    const struct mistake *mistake;
    enum face face;
    bool variant;
} trial;

/* A face that has been in use has its caches, which is when it checks least. */
static void warm_up(size_t bytes) {
    static char *blocks[1000];
    size_t count = size == SMALL ? COUNT_OF(blocks) : NEIGHBOURS;
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < count; i++) blocks[i] = face_allocate(bytes);
        for (size_t i = 0; i < count; i++) face_free(blocks[i * 7 % count], bytes);
    }
}

static void run_trial(void) {
    signal(SIGILL, SIG_DFL); /* cmocka catches it */
    face_open(trial.face, trial.variant, size = trial.mistake->size);
    warm_up(size / 2);
    warm_up(size);
    for (size_t i = 0; i < NEIGHBOURS; i++) {
        if (i == NEIGHBOURS / 2) victim = memset(face_allocate(size), 0, size);
        neighbours[i] = memset(face_allocate(size), 0, size);
    }
    trial.mistake->make();
    face_settle();
}

static bool names_mistake(const char *said) {
    const struct mistake *mistake = trial.mistake;
    return strstr(said, mistake->words) ||
           (mistake->other_words && strstr(said, mistake->other_words));
}

/* In the manual's words, or in others if the child ended as no cell allows. */
static const char *outcome(const child_result *result) {
    if (!strstr(result->said, "[before]")) return "too early";
    if (!result->status) return strcmp(result->said, "[before][after]") ? "noisy" : "not stopped";
    int number = WIFSIGNALED(result->status) ? WTERMSIG(result->status) : 0;
    bool traps = trial.face == FIXED && !trial.variant;
    if (traps ? number != SIGILL && number != SIGTRAP : number != SIGABRT) return "wrong signal";
    if (!traps && !names_mistake(result->said)) return "wrong message";
    return strstr(result->said, "[after]") ? "later" : "at once";
}

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

/* Returns how many variants differ from the cell. */
static size_t check_cell(const char *cell) {
    size_t failures = 0;
    for (int variant = 0; variant < (trial.face <= HEAP ? 1 : VARIANTS); variant++) {
        trial.variant = variant;
        child_result result = run_in_child(run_trial);
        if (starts_with(cell, outcome(&result))) continue;
        print_error("%s, column %d, variant %d: \"%s\", not \"%s\": %.200s\n", trial.mistake->row,
                    (int)trial.face + 1, variant, outcome(&result), cell, result.said);
        failures++;
    }
    return failures;
}

static bool debug;

/* Splits a line of the table into its name and its cells, or returns false for any other line. */
static bool split_row(char *line, char *cells[FACES + 2]) {
    if (!starts_with(line, "| ") || starts_with(line, "| Mistake")) return false;
    for (size_t i = 0; i < FACES + 2; i++) {
        cells[i] = line + 2;
        line = strstr(cells[i], " |");
        assert_non_null(line);
        *line++ = '\0';
    }
    return true;
}

TEST(every_cell_is_true) {
    FILE *manual = fopen(MANUAL, "r");
    assert_non_null(manual);
    static char text[16384];
    assert_in_range(fread(text, 1, sizeof text, manual), 1, sizeof text - 1);
    fclose(manual);

    size_t rows = 0, failures = 0;
    char *cells[FACES + 2];
    for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n")) {
        if (!split_row(line, cells)) continue;
        assert_true(rows < COUNT_OF(mistakes));
        trial.mistake = &mistakes[rows++];
        assert_string_equal(cells[0], trial.mistake->row);
        for (trial.face = 0; trial.face < (debug ? FIXED : FACES); trial.face++)
            if (!starts_with(cells[1 + trial.face], "n/a"))
                failures += check_cell(cells[1 + (debug ? FACES : trial.face)]);
    }
    assert_int_equal(rows, COUNT_OF(mistakes));
    assert_int_equal(failures, 0);
}

int main(int argc, char **argv) {
    debug = argc > 1 && strcmp(argv[1], "debug") == 0;
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_cell_is_true)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
