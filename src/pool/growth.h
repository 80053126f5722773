/* The sizes of a slab list's spans, and their making and unmaking. */
#ifndef TARN_POOL_GROWTH_H
#define TARN_POOL_GROWTH_H

#include "pool/slab_list.h"

#define POOL_MOST_STRIDE (SPAN_MOST_BYTES / 2)

/* No span that comes from the engine has more. */
enum { POOL_SPAN_MOST_BLOCKS = 32768 };

static inline size_t bitmap_bytes(size_t blocks) { return align_up(blocks, 64) / 8; }

/* Sets up a zeroed slab list. `stride` is a multiple of `alignment`. A count of 0 means its
 * default. */
void growth_configure(struct slab_list *slabs, struct account *account, size_t stride,
                      size_t alignment, size_t initial, size_t max_growth);

/* The same for an account's slices. */
void growth_configure_slices(struct slab_list *slices, struct account *account);

/* How many blocks to add now that none is free. */
size_t growth_step(const struct slab_list *slabs);

/* Whether the system might grant that many blocks. */
bool growth_is_plausible(const struct slab_list *slabs, size_t blocks);

/* The blocks of the next span towards `wanted` more, or 0 if the budget has no room for one. */
size_t growth_plan(const struct slab_list *slabs, size_t wanted);

/* The bytes of a span with that many. */
size_t growth_span_bytes(const struct slab_list *slabs, size_t blocks);

/* An empty span without tags, or NULL if the engine refuses. The caller holds no lock. */
struct span *growth_take_span(struct slab_list *slabs, size_t blocks);

/* Gives such spans back to the engine, and empties the list. */
void growth_release_spans(struct list *spans);

#endif
