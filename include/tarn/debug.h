/* The debug heap, which TARN_OPTIONS=debug=1 turns on for malloc, new, pools, arenas and private
 * heaps. While it is off these functions do nothing and return 0, so calls can stay in a release.
 *
 * Threads: any function may be called from any thread, but not from a signal handler.
 * Time: tarn_check and tarn_report_leaks take time in proportion to the heap, and other threads'
 * frees wait for them. The rest is constant. */
#ifndef TARN_DEBUG_H
#define TARN_DEBUG_H

#include <tarn/malloc.h>

#include <stdint.h>

TARN_API_BEGIN

bool tarn_debugging(void);

/* Checks the guards of every live block and the contents of every block in quarantine. Damage is
 * reported as any misuse is. Returns how many blocks were damaged, if a handler lets it return. */
size_t tarn_check(void);

/* The serial number of the latest allocation. The first is number 1. */
uint64_t tarn_checkpoint(void);

/* Lists on standard error the live blocks that were allocated after a checkpoint, or with 0 all of
 * them, reachable or not, and returns how many there are. What the C and C++ libraries keep is left
 * out, and so is what the suppressions name. Returns SIZE_MAX if there is no memory or descriptor
 * for the list. */
size_t tarn_report_leaks(uint64_t checkpoint);

/* The allocation with this serial number raises SIGTRAP, or fails with ENOMEM; 0 means none. So
 * tarn_fail_at(tarn_checkpoint() + 1) fails the next one. */
void tarn_break_at(uint64_t serial);
void tarn_fail_at(uint64_t serial);

typedef enum tarn_misuse_kind {
    TARN_MISUSE_OVERFLOW = 1,
    TARN_MISUSE_UNDERFLOW,
    TARN_MISUSE_USE_AFTER_FREE, /* or after its pool or heap was destroyed */
    TARN_MISUSE_USE_AFTER_RESET,
    TARN_MISUSE_DOUBLE_FREE,
    TARN_MISUSE_INTERIOR_POINTER,
    TARN_MISUSE_FOREIGN_POINTER,
    TARN_MISUSE_WRONG_POOL,
    TARN_MISUSE_WRONG_SIZE,
    TARN_MISUSE_MISMATCHED_FREE
} tarn_misuse_kind;

/* Later versions may add fields at the end. */
typedef struct tarn_misuse {
    tarn_misuse_kind kind;
    const void *address; /* the first damaged byte, or the pointer that was passed */
    const void *block;   /* NULL for a foreign pointer, with a size and a serial of 0 */
    size_t size;
    uint64_t serial;
    const char *report; /* as it was printed; valid until the handler returns */
} tarn_misuse;

/* Called after a report in place of abort, on the thread that found the misuse and with no lock
 * held. If it returns, the program goes on: damage is repaired, a free of the wrong size or kind is
 * carried out, and any other bad free is ignored. A fault on a guard page ends the program all the
 * same. It must not throw or jump. NULL brings back the abort. */
typedef void tarn_misuse_handler(const tarn_misuse *misuse, void *context);
void tarn_on_misuse(tarn_misuse_handler *handler, void *context);

/* Records the source line of a live block of malloc, new, a pool, an arena or a private heap, for
 * programs without debug information. Ignores any other pointer. Returns `block`. */
void *tarn_note_source(void *block, const char *file, int line);

TARN_API_END

/* TARN_HERE(tarn_pool_alloc(pool)), or in C++ also TARN_HERE(new Node). */
#ifdef __cplusplus
extern "C++" template <class T>
T *tarn_note_typed_source(T *block, const char *file, int line) {
    tarn_note_source(const_cast<void *>(static_cast<const volatile void *>(block)), file, line);
    return block;
}
#define TARN_HERE(...) tarn_note_typed_source((__VA_ARGS__), __FILE__, __LINE__)
#else
#define TARN_HERE(...) tarn_note_source((__VA_ARGS__), __FILE__, __LINE__)
#endif

#define TARN_MALLOC(size) TARN_HERE(tarn_malloc(size))
#define TARN_CALLOC(count, size) TARN_HERE(tarn_calloc(count, size))
#define TARN_REALLOC(block, size) TARN_HERE(tarn_realloc(block, size))

#endif
