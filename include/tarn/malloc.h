/* The general allocator. With libtarn-malloc, malloc and new use the same heap, and blocks may pass
 * between them and these functions.
 *
 * Threads: any function may be called from any thread, and a block may be freed by any.
 * Time: amortised constant, apart from clearing and copying.
 * Failure: NULL, with errno set to ENOMEM. The heap stays usable. */
#ifndef TARN_MALLOC_H
#define TARN_MALLOC_H

#include <tarn/api.h>

#define TARN_VERSION "0.1.0"

TARN_API_BEGIN

/* Every block is aligned to 16 bytes. A size of 0 gives a block too. */
void *tarn_malloc(size_t size);
void *tarn_calloc(size_t count, size_t size);

/* `alignment` is any power of two; otherwise NULL with EINVAL. */
void *tarn_aligned_alloc(size_t alignment, size_t size);
void *tarn_aligned_calloc(size_t alignment, size_t count, size_t size);

/* On failure the block is untouched. A size of 0 frees it and returns NULL. */
void *tarn_realloc(void *block, size_t size);

/* The same, and the result has this alignment, whichever the block had. */
void *tarn_aligned_realloc(void *block, size_t alignment, size_t size);

/* Resizes the block in place, or returns false and changes nothing. After success, `size` is the
 * one to give tarn_free_sized. It never frees the block, and leaves errno alone. A size up to the
 * usable one succeeds, except with the option guard_pages. False for NULL. */
bool tarn_resize(void *block, size_t size);

/* Both accept NULL and leave errno alone. A double free, or a pointer that is not Tarn's, stops
 * the program with a message; docs/misuse.md has the limits of these checks. `size` is the one that
 * was asked for. */
void tarn_free(void *block);
void tarn_free_sized(void *block, size_t size);

/* How many bytes of the block may be used: at least what was asked for. 0 for NULL. */
size_t tarn_usable_size(const void *block);

/* What tarn_usable_size would say of a new block of this size, so that asking for the result wastes
 * nothing. Some blocks of private heaps have more. The result is `size` itself in debug mode, with
 * the option guard_sample, and for a request that cannot succeed. */
size_t tarn_good_size(size_t size);
size_t tarn_aligned_good_size(size_t alignment, size_t size);

/* Whether an address lies in the memory that Tarn takes blocks from. It is true for each byte of a
 * live block, also of a pool, an arena or a private heap, and false for memory that the program has
 * from elsewhere. For a freed block it may be either. Any address may be asked about at any time:
 * none is read. Under ThreadSanitizer and LeakSanitizer, only a block's start is known. */
bool tarn_owns(const void *pointer);

/* Moves a block if that helps to empty the span that it lies in, and returns where it is now. As
 * after realloc, the caller must then mend every pointer to it. The block keeps its contents, its
 * usable size and the alignment that was asked for. This cannot fail, and accepts NULL. Blocks stay
 * if they are large or of a private heap, and in debug mode. */
void *tarn_defragment(void *block);

/* Gives all free memory back to the system, even from between live blocks, and returns how many
 * bytes that was. It drains the caches of all threads, and trims shared pools and private heaps,
 * but not arenas or unshared pools. Without membarrier on Linux, other threads drain their own
 * caches when they next call Tarn. Takes time in proportion to what was freed since the last trim.
 *
 * After 16 trims in a row, each within 10 ms of the last, further ones do nothing and return 0
 * until the heap has changed by 1 MiB or half a second has passed. */
size_t tarn_trim(void);

/* Limits the memory that all blocks, pools, arenas and private heaps hold together; 0 means no
 * limit. Returns the previous limit. Memory that is already in use stays valid. Pages that have
 * been given back do not count, and all threads' caches are drained before a request is refused. */
size_t tarn_set_limit(size_t bytes);

/* Called when the limit or the system refuses a request for `size` bytes, on the thread that made
 * it and with no lock held. It may free memory, and returns true to have the request tried again.
 * It must return, not throw or jump. Its own allocations fail without calling it. One that
 * has just been replaced may still be running on another thread, with its context. */
typedef bool tarn_limit_callback(size_t size, void *context);
void tarn_on_limit(tarn_limit_callback *callback, void *context);

/* Whether the process's limit or the system has refused a request of this thread since the thread
 * last called this function. A refusal by the limit of a pool, an arena or a private heap does not
 * count, so a caller can tell the two apart. */
bool tarn_process_refused(void);

/* Registers Tarn's fork handlers, unless that has been done. Call it before registering any fork
 * handler that takes a lock under which a thread calls Tarn. With glibc, libtarn-malloc ensures
 * this order by itself. */
void tarn_watch_forks(void);

/* A program may define this, with a constant text in the form of TARN_OPTIONS. It is read before
 * the first allocation, and TARN_OPTIONS overrides it setting by setting. */
#ifdef _WIN32
extern __declspec(dllexport) const char *tarn_default_options;
#else
extern const char *tarn_default_options;
#endif

/* Changes options while the program runs. The text has the form of TARN_OPTIONS, and may change
 * limit, retain, huge_pages, purger, control, profile and the profile_ options.
 *
 * Returns 0, or -1 with errno and nothing changed: EINVAL for bad text or an option that cannot
 * change, EPERM for `control` in a setuid program, or what the system said when it refused memory,
 * a thread or a socket. The first function then prints the cause on standard error. The second
 * stores what fits of it in `cause`, which may be NULL. Not for signal handlers. */
int tarn_configure(const char *options);
int tarn_configure_quietly(const char *options, char *cause, size_t size);

/* The TARN_VERSION of the library that is running. */
const char *tarn_version(void);

TARN_API_END

#endif
