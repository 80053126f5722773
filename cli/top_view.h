/* What `tarn top` shows of a series of snapshots. */
#pragma once

#include "growth.h"

typedef struct {
    int pid;
    double every_ms;
    size_t height; /* of the terminal, or 0 for plain text with `rows` in each table */
    size_t rows;
} top_layout;

/* Lines for terminal_show, or plain text. The caller frees them. */
char *top_view(series *, top_layout);
