/* Every face behind the same few calls, so that one mistake can be made on each. */
#ifndef TARN_TESTS_MISUSE_FACES_H
#define TARN_TESTS_MISUSE_FACES_H

#include <stdbool.h>
#include <stddef.h>

/* In the order of the manual's columns. */
enum face { MALLOC, HEAP, POOL, MULTIPOOL, ARENA, FIXED, FACES };

/* Pools, multipools and arenas are private or shared. A fixed heap has no hook, or one that prints
 * the error and aborts. */
enum { VARIANTS = 2 };

/* Chooses what the calls below use. A pool gets objects of this size. */
void face_open(enum face face, bool variant, size_t size);

char *face_allocate(size_t size);
void face_free(void *block, size_t size);
void face_resize(void *block, size_t old_size, size_t size);

/* Does what the manual says will find a mistake that is stopped "later". */
void face_settle(void);

#endif
