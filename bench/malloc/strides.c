/* Workloads that walk equal buffers in step, where what counts is the place that each was given. */
#include "in_step.h"
#include "workloads.h"

uint64_t rows(void) { return walk_in_step(equal_buffers(256, 4000), 50000000); }
uint64_t columns(void) { return walk_in_step(equal_buffers(64, 64 * KIB), 50000000); }

enum { ORDER = 1000 };

static double **new_matrix(uint64_t *state) {
    double **matrix = must(malloc(ORDER * sizeof *matrix));
    for (size_t i = 0; i < ORDER; i++) {
        matrix[i] = must(malloc(ORDER * sizeof **matrix));
        for (size_t j = 0; j < ORDER; j++) matrix[i][j] = (double)below(state, 100);
    }
    return matrix;
}

/* The textbook's product of two matrices, with one malloc a row. */
uint64_t matrix(void) {
    uint64_t state = 1, sum = 0;
    double **left = new_matrix(&state), **right = new_matrix(&state);
    double **product = new_matrix(&state);
    for (size_t i = 0; i < ORDER; i++)
        for (size_t j = 0; j < ORDER; j++) {
            double cell = 0;
            for (size_t k = 0; k < ORDER; k++) cell += left[i][k] * right[k][j];
            product[i][j] = cell;
        }
    for (size_t i = 0; i < ORDER; i++) sum += (uint64_t)product[i][below(&state, ORDER)];
    return sum;
}
