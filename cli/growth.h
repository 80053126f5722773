/* Which lines grew over a series, beyond what sampling can explain. */
#pragma once

#include "series.h"

enum trend {
    TREND_STEADY,   /* in both halves of the series, and it never fell */
    TREND_ROSE,     /* only late, or there are too few snapshots to say more */
    TREND_UNEVEN,   /* with falls, but the later half is wholly above the earlier */
    TREND_LEVELLED, /* only in the earlier half, as a cache that fills */
    TREND_FREED,    /* steadily, and then it was freed */
    TREND_FELL,
    TREND_COUNT
};

extern const struct trend_label { const char *name, *phrase; } trend_labels[TREND_COUNT];

typedef struct {
    const ranked_line *row; /* in the snapshot where the line is the larger */
    const call_path *path;  /* the way to it that changed the most */
    usage change;
    enum trend trend;
    double duration_ms;
    double *history; /* resident bytes in each snapshot that is compared */
} line_change;

typedef struct {
    size_t *compared; /* entries of the series; none if it has too few */
    size_t compared_count;
    line_change *grew, *shrank; /* the most telling first */
    size_t grew_count, shrank_count;
    size_t unclear_count; /* lines that changed, but by too little to tell from noise */
    double unclear_most;  /* how much one of those may have grown unseen */
} growth;

/* The result refers to the series, and holds until that changes. */
growth growth_measure(series *);
void growth_free(growth *);
