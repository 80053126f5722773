/* How start.c starts the statistics and the profiler. */
#ifndef TARN_INSIGHT_INSIGHT_H
#define TARN_INSIGHT_INSIGHT_H

/* Arranges for the summary at exit, if the options ask for it. Allocates. */
void stats_start(void);

#endif
