/* One look at the whole heap, and the ways to write it down. The world is stopped. */
#ifndef TARN_PROFILE_SURVEY_H
#define TARN_PROFILE_SURVEY_H

#include "central/class.h"
#include "meta/text.h"

#include <tarn/stats.h>

struct survey {
    tarn_stats totals;
    tarn_class_stats classes[CLASS_COUNT]; /* class 0 stands for large blocks */
};

void survey_take(struct survey *survey);

/* Visits the pools, arenas and private heaps that have names. */
void survey_each_owner(void (*visit)(const tarn_owner_stats *, void *context), void *context);

/* For people. Classes with fewer resident bytes than `least_in_class` are left out. */
void survey_write_text(const struct survey *survey, struct text *text, size_t least_in_class);

/* The members that statistics share with a snapshot, without the braces around them. */
void survey_write_json(const struct survey *survey, struct text *text);

#endif
