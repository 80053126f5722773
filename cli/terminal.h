/* A full-screen view on the terminal, which is put back as it was however the command ends. */
#pragma once

#include <stddef.h>

void terminal_open(void);
void terminal_close(void);

typedef struct {
    size_t rows, columns;
} terminal_size;

terminal_size terminal_measure(void);

/* Replaces the screen with what fits of these lines. One that starts with TERMINAL_HEADING is
 * highlighted. */
#define TERMINAL_HEADING '\f'
void terminal_show(const char *lines);

/* Waits until a time of terminal_now, or until the screen must be shown again. */
enum terminal_event { TERMINAL_TIME_IS_UP, TERMINAL_REDRAW, TERMINAL_QUIT };
enum terminal_event terminal_wait(double until_ms);
double terminal_now(void);
