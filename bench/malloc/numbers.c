/* Arithmetic on immutable numbers of many digits, each of them a tiny block that lives briefly. */
#include "workloads.h"

typedef struct {
    uint32_t length, digits[]; /* least significant first */
} number;

static number *new_number(uint32_t length) {
    number *made = must(malloc(sizeof *made + length * sizeof *made->digits));
    made->length = length;
    return made;
}

static number *from_digit(uint32_t digit) {
    number *made = new_number(1);
    made->digits[0] = digit;
    return made;
}

/* a * factor + b, cut off at `most` digits. */
static number *multiply_add(const number *a, uint32_t factor, const number *b, uint32_t most) {
    uint32_t length = (a->length > b->length ? a->length : b->length) + 1;
    number *result = new_number(length < most ? length : most);
    uint64_t carry = 0;
    for (uint32_t i = 0; i < result->length; i++, carry >>= 32) {
        if (i < a->length) carry += (uint64_t)a->digits[i] * factor;
        if (i < b->length) carry += b->digits[i];
        result->digits[i] = (uint32_t)carry;
    }
    return result;
}

/* The numerators of continued fractions, with a temporary for every operand. */
uint64_t numbers(void) {
    enum { FRACTIONS = 300000, TERMS = 24 };
    uint64_t state = 1, sum = 0;
    for (int fraction = 0; fraction < FRACTIONS; fraction++) {
        uint32_t most = 2 + (uint32_t)below(&state, 7);
        number *before = from_digit(0), *last = from_digit(1);
        for (int i = 0; i < TERMS; i++) {
            number *term = from_digit((uint32_t)next_random(&state));
            number *next = multiply_add(last, term->digits[0], before, most);
            free(term);
            free(before);
            before = last;
            last = next;
        }
        sum += last->digits[last->length - 1];
        free(before);
        free(last);
    }
    return sum;
}
