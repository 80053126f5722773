/* Asks a running process something over its control socket. */
#pragma once

#include "target.h"

#include <stddef.h>

typedef struct {
    char *bytes; /* with a zero after them; null if the process has ended */
    size_t size;
} answer;

/* Finds the process that a command's operand names, or fails. `text` may be null. */
target client_target(const char *command, const char *text);

/* Fails with the cause if the process refuses, does not listen or does not answer. */
answer client_ask(const target *, const char *request);
