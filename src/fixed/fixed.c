/* The heap in a caller's buffer: segregated fit over boundary tags, in bounded time.
 * It is one file, so that firmware can copy it and its header and nothing else.
 *
 *   buffer          | heap | region | table | block | block | ... | end tag |
 *   live block      | tag | the caller's bytes                               |
 *   guarded block   | tag | size, 0xFD | the caller's bytes | 0xFD           |
 *   free block      | tag | next | link | (0xDD with guards)       | footer |
 *
 * A tag holds the block's size and says whether it, and the block before it, are free. A footer
 * points to the start of its block. So a block finds both neighbours at once and merges with them,
 * and no two free blocks are ever adjacent.
 *
 * Free blocks are listed by class: each doubling of size is cut into equal steps. Two levels of
 * bitmaps find the next class that has a block. A request looks at the first block of its own class
 * and then takes one from a higher class. It never searches a list: that bounds the time, at the
 * price of overlooking a block that is less than one step larger than the first.
 *
 * Every call verifies all that it will rely on before it changes anything. */
#include <tarn/fixed.h>

#include <limits.h>
#include <stdint.h>

/* A freestanding compiler need not have <string.h>. */
void *memcpy(void *restrict to, const void *restrict from, size_t size);
void *memset(void *to, int byte, size_t size);

/* FLAT inlines all that a function calls, so that alloc and free make no calls even under -Os. */
#ifdef __GNUC__
#define FLAT __attribute__((flatten))
#define APART __attribute__((noinline))
#define TRAP() __builtin_trap()
#else
#define FLAT
#define APART
#define TRAP() for (;;)
#endif

/* On other processors, such as the Cortex-M0, counting zeros would be a call into libgcc. */
#if defined(__GNUC__) && (defined(__x86_64__) || defined(__i386__) ||                              \
                          defined(__ARM_FEATURE_CLZ) || defined(__riscv_zbb))
static inline unsigned highest_bit(size_t bits) {
    if (sizeof bits > sizeof(unsigned)) return 63 ^ (unsigned)__builtin_clzll(bits);
    return 31 ^ (unsigned)__builtin_clz((unsigned)bits);
}
static inline unsigned lowest_bit(size_t bits) {
    if (sizeof bits > sizeof(unsigned)) return (unsigned)__builtin_ctzll(bits);
    return (unsigned)__builtin_ctz((unsigned)bits);
}
#else
static unsigned highest_bit(size_t bits) {
    unsigned index = 0;
    for (unsigned half = sizeof bits * CHAR_BIT / 2; half; half /= 2)
        if (bits >> (index + half)) index += half;
    return index;
}
static unsigned lowest_bit(size_t bits) { return highest_bit(bits & -bits); }
#endif

typedef struct block {
    size_t tag;
    struct block *next;  /* free blocks only: the rest of the class */
    struct block **link; /* free blocks only: the pointer that points here */
} block;

typedef struct region {
    struct region *next;
    uintptr_t start, end; /* the buffer as it was given */
    block *first, *last;  /* `last` is the end tag: live, and of size zero */
} region;

struct tarn_fixed {
    block **lists;     /* the table: a list for each class, */
    size_t *bitmaps;   /* and a bit for each list that is not empty */
    size_t summary;    /* a bit for each bitmap that is not zero */
    unsigned fineness; /* each doubling of size has 2^fineness classes */
    size_t classes;
    size_t seal, unseal; /* their product is one */
    size_t widest;       /* no block can be larger */
    uintptr_t lowest;    /* all tables and blocks start here, */
    size_t words;        /* or fewer than this many words above */
    size_t used, peak, blocks, capacity, refusals;
    bool guards;
    region *regions;
    void (*on_error)(tarn_fixed_error, const void *, void *);
    void *context;
};

enum {
    WORD = sizeof(size_t),
    WORD_SHIFT = WORD > 4 ? 3 : 2,
    ALIGNMENT = _Alignof(max_align_t) > 2 * WORD ? _Alignof(max_align_t) : 2 * WORD,
    SMALLEST_BLOCK = sizeof(block) + WORD,
    BUFFER_SIZE_BITS = WORD > 4 ? 39 : 31,
    BITMAP_BITS = WORD * CHAR_BIT,
    COARSEST = 2,
    FINEST = 5,
    FRONT_GUARD = 16, /* its first word is the requested size */
    REAR_GUARD = 8,   /* at least: it runs to the end of the block */
};
enum { IS_FREE = 1, AFTER_FREE = 2 };
enum { GUARD_BYTE = 0xFD, FRESH_BYTE = 0xCD, FREED_BYTE = 0xDD };

_Static_assert(WORD == 1 << WORD_SHIFT && WORD == sizeof(void *),
               "a word holds a size or a pointer");
_Static_assert(SMALLEST_BLOCK % ALIGNMENT == 0 && FRONT_GUARD % ALIGNMENT == 0, "blocks align");
_Static_assert(SMALLEST_BLOCK <= 2 * ALIGNMENT, "any stricter alignment can skip a whole block");
_Static_assert((BUFFER_SIZE_BITS - FINEST) << FINEST <= BITMAP_BITS * BITMAP_BITS,
               "the summary has a bit for every bitmap");
_Static_assert(WORD + FRONT_GUARD >= sizeof(block) && REAR_GUARD >= WORD,
               "links and footer replace guards, so all the caller's bytes get the freed fill");

static inline size_t round_up(size_t size, size_t unit) { return (size + unit - 1) & ~(unit - 1); }
static inline size_t smaller(size_t a, size_t b) { return a < b ? a : b; }
static inline block *ahead(const block *b, size_t bytes) { return (block *)((char *)b + bytes); }
static inline block *behind(const block *b, size_t bytes) { return (block *)((char *)b - bytes); }
static inline block **footer_before(const block *b) { return (block **)b - 1; }
static inline unsigned char *payload(const block *b) { return (unsigned char *)b + WORD; }

/* Where the caller's bytes start in a block, and how many of its bytes are not the caller's. */
static inline size_t front(const tarn_fixed *heap) {
    return heap->guards ? WORD + FRONT_GUARD : WORD;
}
static inline size_t overhead(const tarn_fixed *heap) {
    return heap->guards ? WORD + FRONT_GUARD + REAR_GUARD : WORD;
}

APART static void report(const tarn_fixed *heap, tarn_fixed_error error, const void *address) {
    if (!heap->on_error) TRAP();
    heap->on_error(error, address, heap->context);
}

/* ---- Tags ----
 *
 * A tag is stored multiplied by an odd number of the heap's own, and offset by its address. Undoing
 * that spreads any damage over the whole word, so an overwritten tag, a copied one, another heap's
 * and plain data all read as an impossible size. The bits that no size needs are a checksum. */

static void seal_choose(tarn_fixed *heap) {
    heap->unseal = ((uintptr_t)heap | 1) * (size_t)0x9E3779B97F4A7C15u;
    /* Newton's method finds the inverse: each round doubles the number of right bits. */
    heap->seal = 1;
    while (heap->seal * heap->unseal != 1) heap->seal *= 2 - heap->seal * heap->unseal;
}

static inline size_t tag_sealed(const tarn_fixed *heap, const block *b, size_t tag) {
    return tag * heap->seal + (uintptr_t)b;
}

static inline size_t tag_read(const tarn_fixed *heap, const block *b) {
    return (b->tag - (uintptr_t)b) * heap->unseal;
}

static inline void tag_write(const tarn_fixed *heap, block *b, size_t tag) {
    b->tag = tag_sealed(heap, b, tag);
}

/* The seal is linear, so a flag in a known state changes without opening it. */
static inline void tag_set(const tarn_fixed *heap, block *b, size_t flag) {
    b->tag += flag * heap->seal;
}
static inline void tag_clear(const tarn_fixed *heap, block *b, size_t flag) {
    b->tag -= flag * heap->seal;
}

static inline size_t tag_size(size_t tag) { return tag & ~(size_t)(IS_FREE | AFTER_FREE); }

static inline bool size_is_possible(const tarn_fixed *heap, size_t size) {
    return size % ALIGNMENT == 0 && size <= heap->widest;
}

/* Whether a pointer that may be damaged can be followed. Rotating turns its offset into a count of
 * words, which is enormous if it is misaligned. */
static inline bool is_inside(const tarn_fixed *heap, const void *pointer) {
    size_t offset = (uintptr_t)pointer - heap->lowest;
    return (offset >> WORD_SHIFT | offset << (WORD * CHAR_BIT - WORD_SHIFT)) < heap->words;
}

/* ---- Lists of free blocks ---- */

static inline size_t bit(size_t index) { return (size_t)1 << index % BITMAP_BITS; }

static inline size_t class_of(unsigned fineness, size_t size) {
    size_t units = size / ALIGNMENT;
    unsigned shift = highest_bit(units >> fineness | 1);
    return ((size_t)shift << fineness) + (units >> shift);
}

/* Makes a free block. The tag that follows it must already say AFTER_FREE. */
static inline void list_insert(tarn_fixed *heap, block *b, size_t size) {
    size_t size_class = class_of(heap->fineness, size);
    block **list = &heap->lists[size_class], *next = *list;
    tag_write(heap, b, size + IS_FREE);
    *footer_before(ahead(b, size)) = b;
    b->next = next;
    *list = b;
    b->link = list;
    if (next) {
        next->link = &b->next;
    } else {
        heap->bitmaps[size_class / BITMAP_BITS] |= bit(size_class);
        heap->summary |= bit(size_class / BITMAP_BITS);
    }
}

static inline void list_remove(tarn_fixed *heap, block *b) {
    block *next = b->next, **link = b->link;
    *link = next;
    if (next) {
        next->link = link;
        return;
    }
    size_t size_class = ((uintptr_t)link - (uintptr_t)heap->lists) / WORD;
    if (size_class >= heap->classes)
        return; /* the link is in another block, so the list lives on */
    size_t bitmap = heap->bitmaps[size_class / BITMAP_BITS] ^ bit(size_class);
    heap->bitmaps[size_class / BITMAP_BITS] = bitmap;
    if (!bitmap) heap->summary ^= bit(size_class / BITMAP_BITS);
}

static inline bool links_are_sound(const tarn_fixed *heap, const block *b) {
    return is_inside(heap, b->link) && *b->link == b &&
           (!b->next || (is_inside(heap, b->next) && b->next->link == &b->next));
}

/* Returns a free block of at least `need` bytes, or NULL. */
static inline block *list_find(const tarn_fixed *heap, size_t need) {
    if (need > heap->widest) return NULL;
    size_t size_class = class_of(heap->fineness, need), index = size_class / BITMAP_BITS;
    block *first = heap->lists[size_class];
    if (first && tag_read(heap, first) >= need) return first;

    size_t higher = heap->bitmaps[index] & ~(size_t)1 << size_class % BITMAP_BITS;
    if (!higher) {
        size_t later = heap->summary & ~(size_t)1 << index;
        if (!later) return NULL;
        index = lowest_bit(later);
        higher = heap->bitmaps[index];
    }
    return heap->lists[index * BITMAP_BITS + lowest_bit(higher)];
}

/* ---- Splitting and merging ---- */

/* A live block, with the sizes of its free neighbours: zero where the neighbour is live. */
typedef struct {
    block *self;
    size_t size, before, after;
} site;

/* Takes a block and its free neighbours out of the heap's accounts, as one stretch, whose start it
 * returns. The caller's bytes are untouched. list_insert or stretch_carve must follow. */
static inline block *site_merge(tarn_fixed *heap, site s) {
    block *start = behind(s.self, s.before), *next = ahead(s.self, s.size);
    heap->used -= s.size;
    heap->blocks--;
    if (s.after)
        list_remove(heap, next);
    else
        tag_set(heap, next, AFTER_FREE);
    if (s.before) {
        list_remove(heap, start);
        s.self->tag++; /* spoil it: it stays behind, and must not pass for a live block */
    }
    return start;
}

/* Makes the first `need` bytes of an unlisted stretch a live block, and frees the rest if that is
 * enough for a block. Returns the live block's size. */
static inline size_t stretch_carve(tarn_fixed *heap, block *b, size_t size, size_t need,
                                   size_t flags) {
    if (size - need >= SMALLEST_BLOCK) {
        list_insert(heap, ahead(b, need), size - need);
        size = need;
    } else {
        tag_clear(heap, ahead(b, size), AFTER_FREE);
    }
    tag_write(heap, b, size + flags);
    heap->blocks++;
    heap->used += size;
    if (heap->used > heap->peak) heap->peak = heap->used;
    return size;
}

/* Takes a free block off its list and returns its size, or reports it and returns zero. */
static inline size_t stretch_claim(tarn_fixed *heap, block *b) {
    size_t size = tag_read(heap, b) - IS_FREE;
    if (!size_is_possible(heap, size) || !links_are_sound(heap, b)) {
        report(heap, TARN_FIXED_BROKEN_TAG, ahead(b, front(heap)));
        return 0;
    }
    list_remove(heap, b);
    return size;
}

/* ---- Guards and fills ---- */

/* Returns the first byte of a range that is not `fill`, or NULL. */
static const void *first_change(const unsigned char *from, const void *to, int fill) {
    for (; from < (const unsigned char *)to; from++)
        if (*from != fill) return from;
    return NULL;
}

static const void *freed_fill_change(const block *b, size_t size) {
    return first_change((const unsigned char *)(b + 1), footer_before(ahead(b, size)), FREED_BYTE);
}

/* The free block `b` has absorbed the bytes between two offsets. Fills them, and with them the
 * footer before and the tag and links after, if those are now inside it. */
static void freed_fill(block *b, size_t size, size_t from, size_t to) {
    from = from ? from - WORD : sizeof *b;
    to = smaller(to + sizeof *b, size - WORD);
    memset(ahead(b, from), FREED_BYTE, to - from);
}

/* The requested size is sealed like a tag, so that an underflow cannot change it unseen. */
static size_t guarded_size(const tarn_fixed *heap, const block *b) {
    return tag_read(heap, ahead(b, WORD));
}

/* Guards `request` bytes of a live block, of which the first `kept` hold data already. */
static void *guards_write(const tarn_fixed *heap, block *b, size_t size, size_t request,
                          size_t kept) {
    unsigned char *bytes = payload(b) + FRONT_GUARD;
    tag_write(heap, ahead(b, WORD), request);
    memset(payload(b) + WORD, GUARD_BYTE, FRONT_GUARD - WORD);
    memset(bytes + kept, FRESH_BYTE, request - kept);
    memset(bytes + request, GUARD_BYTE, size - WORD - FRONT_GUARD - request);
    return bytes;
}

static tarn_fixed_error guards_check(const tarn_fixed *heap, const block *b, size_t size) {
    const unsigned char *bytes = payload(b) + FRONT_GUARD;
    size_t request = guarded_size(heap, b);
    if (request > size - overhead(heap) || first_change(payload(b) + WORD, bytes, GUARD_BYTE))
        return TARN_FIXED_UNDERFLOW;
    if (first_change(bytes + request, ahead(b, size), GUARD_BYTE)) return TARN_FIXED_OVERFLOW;
    return TARN_FIXED_OK;
}

/* ---- Checking the caller's pointers ---- */

/* The size of a block met on a walk, or zero if its tag is broken. */
static size_t region_block_size(const tarn_fixed *heap, const region *r, const block *b) {
    size_t size = tag_size(tag_read(heap, b)), room = (uintptr_t)r->last - (uintptr_t)b;
    return size % ALIGNMENT == 0 && size >= SMALLEST_BLOCK && size <= room ? size : 0;
}

/* Says why site_is_sound refused `pointer`. Only a walk can tell the causes apart. */
static tarn_fixed_error diagnose(const tarn_fixed *heap, const void *pointer) {
    uintptr_t address = (uintptr_t)pointer - front(heap);
    const region *r = heap->regions;
    while (r && (address < (uintptr_t)r->first || (uintptr_t)pointer >= (uintptr_t)r->last))
        r = r->next;
    if (!r || (uintptr_t)pointer % ALIGNMENT) return TARN_FIXED_BAD_POINTER;

    const block *b = r->first;
    size_t size;
    while ((size = region_block_size(heap, r, b)) && address - (uintptr_t)b >= size)
        b = ahead(b, size);
    if (!size) return TARN_FIXED_BROKEN_TAG;
    if (tag_read(heap, b) & IS_FREE) return TARN_FIXED_DOUBLE_FREE;
    if (address != (uintptr_t)b) return TARN_FIXED_BAD_POINTER;
    tarn_fixed_error error = heap->guards ? guards_check(heap, b, size) : TARN_FIXED_OK;
    return error ? error : TARN_FIXED_BROKEN_TAG;
}

/* Null is no misuse. It lies outside every heap, so it needs no test before this one. */
APART static void report_pointer(const tarn_fixed *heap, const void *pointer) {
    if (pointer) report(heap, diagnose(heap, pointer), pointer);
}

/* Finds the block of `pointer` and its neighbours, and verifies all three. */
FLAT static inline bool site_is_sound(const tarn_fixed *heap, const void *pointer, bool guards,
                                      site *s) {
    block *b = (block *)((uintptr_t)pointer - (guards ? WORD + FRONT_GUARD : WORD));
    if (!is_inside(heap, b)) return false;
    size_t tag = tag_read(heap, b), size = tag & ~(size_t)AFTER_FREE;
    if (!size_is_possible(heap, size) || !size) return false;
    if (guards && guards_check(heap, b, size)) return false;
    *s = (site){.self = b, .size = size};

    block *next = ahead(b, size);
    size_t next_tag = tag_read(heap, next), next_size = next_tag & ~(size_t)IS_FREE;
    if (!size_is_possible(heap, next_size)) return false;
    if (next_tag & IS_FREE) {
        if (!links_are_sound(heap, next)) return false;
        s->after = next_size;
    }
    if (!(tag & AFTER_FREE)) return true;
    block *previous = *footer_before(b);
    s->before = (uintptr_t)b - (uintptr_t)previous;
    return is_inside(heap, previous) &&
           previous->tag == tag_sealed(heap, previous, s->before + IS_FREE) &&
           links_are_sound(heap, previous);
}

FLAT static inline bool site_find(const tarn_fixed *heap, const void *pointer, bool guards,
                                  site *s) {
    if (site_is_sound(heap, pointer, guards, s)) return true;
    report_pointer(heap, pointer);
    return false;
}

static size_t usable_size(const tarn_fixed *heap, const block *b, size_t size) {
    return heap->guards ? guarded_size(heap, b) : size - WORD;
}

/* ---- Allocating and freeing ---- */

/* The block that a request needs. One that could overflow gets a size that no buffer has. */
static inline size_t block_size_for(size_t request, size_t extra) {
    size_t size = round_up(smaller(request, SIZE_MAX / 2) + extra, ALIGNMENT);
    return size < SMALLEST_BLOCK ? SMALLEST_BLOCK : size;
}

/* With guards an empty request counts as one byte, so that it fails when `largest` is zero. */
static size_t need_for(const tarn_fixed *heap, size_t request) {
    return block_size_for(request ? request : 1, overhead(heap));
}

static inline void *refuse(tarn_fixed *heap) {
    heap->refusals++;
    return NULL;
}

/* How much of a free block to leave free for the caller's bytes to be aligned. */
static size_t alignment_gap(const tarn_fixed *heap, const block *b, size_t alignment) {
    size_t gap = (0 - (uintptr_t)b - front(heap)) & (alignment - 1);
    return gap && gap < SMALLEST_BLOCK ? gap + alignment : gap;
}

/* Allocates `request` bytes from the free block `b`, which has room for them after `gap`. */
static void *allocate_from(tarn_fixed *heap, block *b, size_t gap, size_t request) {
    size_t size = stretch_claim(heap, b);
    if (!size) return NULL;
    size_t need = need_for(heap, request);
    if (heap->guards) {
        /* Look before the tags of the pieces are written, and as far as they will reach. */
        const void *change = freed_fill_change(b, smaller(size, gap + need + SMALLEST_BLOCK));
        if (change) report(heap, TARN_FIXED_WRITE_AFTER_FREE, change);
    }
    if (gap) list_insert(heap, b, gap);
    b = ahead(b, gap);
    size = stretch_carve(heap, b, size - gap, need, gap ? AFTER_FREE : 0);
    return heap->guards ? guards_write(heap, b, size, request, 0) : payload(b);
}

APART void *tarn_fixed_aligned_alloc(tarn_fixed *heap, size_t alignment, size_t size) {
    if (!alignment || alignment & (alignment - 1)) return NULL;
    size_t need = need_for(heap, size);
    block *b = list_find(heap, need);
    if (!b) return refuse(heap);
    /* The closest fit may happen to do. If not, ask for one that must. */
    if (tag_read(heap, b) - need < alignment_gap(heap, b, alignment)) {
        if (alignment > heap->widest) return refuse(heap);
        b = list_find(heap, need + alignment + SMALLEST_BLOCK - ALIGNMENT);
        if (!b) return refuse(heap);
    }
    return allocate_from(heap, b, alignment_gap(heap, b, alignment), size);
}

FLAT void *tarn_fixed_alloc(tarn_fixed *heap, size_t size) {
    if (heap->guards) return tarn_fixed_aligned_alloc(heap, ALIGNMENT, size);
    size_t need = block_size_for(size, WORD);
    block *b = list_find(heap, need);
    if (!b) return refuse(heap);
    size_t found = stretch_claim(heap, b);
    if (!found) return NULL;
    stretch_carve(heap, b, found, need, 0);
    return payload(b);
}

void *tarn_fixed_calloc(tarn_fixed *heap, size_t count, size_t size) {
    /* Multiplied by halves, because a division is a library call on small processors. */
    enum { HALF = WORD * CHAR_BIT / 2 };
    size_t low = smaller(count, size), high = count ^ size ^ low;
    size_t lower_half = high & (SIZE_MAX >> HALF);
    if (low >> HALF || (low * (high >> HALF) + (low * lower_half >> HALF)) >> HALF)
        return refuse(heap);
    void *bytes = tarn_fixed_alloc(heap, count * size);
    return bytes ? memset(bytes, 0, count * size) : NULL;
}

FLAT static inline void release(tarn_fixed *heap, void *pointer, bool guards) {
    site s;
    if (!site_find(heap, pointer, guards, &s)) return;
    size_t size = s.before + s.size + s.after;
    block *start = site_merge(heap, s);
    list_insert(heap, start, size);
    if (guards) freed_fill(start, size, s.before, s.before + s.size);
}

APART static void release_guarded(tarn_fixed *heap, void *pointer) { release(heap, pointer, true); }

FLAT void tarn_fixed_free(tarn_fixed *heap, void *pointer) {
    if (heap->guards)
        release_guarded(heap, pointer);
    else
        release(heap, pointer, false);
}

/* Resizes within the block and the free one after it. With guards it must not grow the block. */
static void *resize_in_place(tarn_fixed *heap, site s, size_t need, size_t request) {
    size_t flags = s.before ? AFTER_FREE : 0, room = s.size + s.after;
    s.before = 0;
    block *b = site_merge(heap, s);
    size_t size = stretch_carve(heap, b, room, need, flags);
    if (!heap->guards) return payload(b);
    if (size < room) freed_fill(ahead(b, size), room - size, 0, s.size - size);
    return guards_write(heap, b, size, request, smaller(request, guarded_size(heap, b)));
}

/* Moves a block to the start of the free one before it, in pieces that do not overlap. */
static void *resize_downwards(tarn_fixed *heap, site s, size_t need) {
    block *b = site_merge(heap, s);
    for (size_t done = 0, length = s.size - WORD; done < length; done += s.before)
        memcpy(payload(b) + done, payload(s.self) + done, smaller(s.before, length - done));
    stretch_carve(heap, b, s.before + s.size + s.after, need, 0);
    return payload(b);
}

void *tarn_fixed_realloc(tarn_fixed *heap, void *pointer, size_t size) {
    if (!pointer) return tarn_fixed_alloc(heap, size);
    if (!size) {
        tarn_fixed_free(heap, pointer);
        return NULL;
    }
    site s;
    if (!site_find(heap, pointer, heap->guards, &s)) return NULL;
    size_t need = need_for(heap, size);

    /* With guards a growing block always moves, which exposes pointers to the old one. */
    if (need <= s.size + (heap->guards ? 0 : s.after)) return resize_in_place(heap, s, need, size);
    if (!heap->guards && need <= s.before + s.size + s.after && !list_find(heap, need))
        return resize_downwards(heap, s, need);
    void *moved = tarn_fixed_alloc(heap, size);
    if (!moved) return NULL;
    memcpy(moved, pointer, usable_size(heap, s.self, s.size));
    tarn_fixed_free(heap, pointer);
    return moved;
}

/* ---- Buffers ---- */

static bool buffer_is_valid(const void *buffer, size_t size) {
    return buffer && size >> BUFFER_SIZE_BITS == 0 && size <= UINTPTR_MAX - (uintptr_t)buffer;
}

static size_t bitmaps_for(size_t classes) { return (classes + BITMAP_BITS - 1) / BITMAP_BITS; }

/* Moves the table to `place`, with room for more classes. The old one's bytes are not used again.
 */
static void table_move(tarn_fixed *heap, void *place, size_t classes) {
    block **lists = place;
    size_t *bitmaps = (size_t *)(lists + classes);
    for (size_t i = 0; i < bitmaps_for(classes); i++)
        bitmaps[i] = i < bitmaps_for(heap->classes) ? heap->bitmaps[i] : 0;
    for (size_t i = 0; i < classes; i++) {
        lists[i] = i < heap->classes ? heap->lists[i] : NULL;
        if (lists[i]) lists[i]->link = &lists[i];
    }
    heap->lists = lists;
    heap->bitmaps = bitmaps;
    heap->classes = classes;
}

/* Where the parts of a buffer go, as offsets. A table is there only if the heap's is too short. */
typedef struct {
    size_t region, first, last, classes;
} layout;

/* Lays out a buffer whose first `taken` bytes are spoken for. False if no block would fit. */
static bool layout_plan(const tarn_fixed *heap, uintptr_t start, size_t size, size_t taken,
                        layout *plan) {
    plan->classes = class_of(heap->fineness, size - 1) + 1;
    plan->region = round_up(start + taken, WORD) - start;
    size_t records = plan->region + sizeof(region);
    if (plan->classes > heap->classes)
        records += plan->classes * WORD + bitmaps_for(plan->classes) * sizeof(size_t);
    plan->first = round_up(start + records + WORD, ALIGNMENT) - WORD - start;
    if (size < plan->first + need_for(heap, 1) + WORD) return false;
    plan->last = size - (start + size) % ALIGNMENT - WORD;
    return true;
}

static region *region_make(tarn_fixed *heap, char *buffer, size_t size, const layout *plan) {
    region *r = (region *)(buffer + plan->region);
    *r = (region){.start = (uintptr_t)buffer,
                  .end = (uintptr_t)buffer + size,
                  .first = (block *)(buffer + plan->first),
                  .last = (block *)(buffer + plan->last)};
    if (plan->classes > heap->classes) table_move(heap, r + 1, plan->classes);

    /* The range ends where a block's tag and links could no longer be read. */
    uintptr_t highest = (uintptr_t)r->last - WORD, reached = heap->lowest + heap->words * WORD;
    if ((uintptr_t)r < heap->lowest) heap->lowest = (uintptr_t)r;
    heap->words = ((highest > reached ? highest : reached) - heap->lowest) / WORD;

    size_t room = plan->last - plan->first;
    heap->capacity += room;
    if (room > heap->widest) heap->widest = room;
    tag_write(heap, r->last, AFTER_FREE);
    list_insert(heap, r->first, room);
    if (heap->guards) freed_fill(r->first, room, 0, room);
    return r;
}

/* Finer classes fit more closely but need a longer table, so they come with larger buffers:
 * 4 to a doubling in 4 KiB, and twice as many for each fourfold size. */
static unsigned fineness_for(size_t size) {
    unsigned fineness = COARSEST;
    for (size_t next = 16384; size >= next && fineness < FINEST; next *= 4) fineness++;
    return fineness;
}

tarn_fixed *tarn_fixed_init_with(void *buffer, size_t size, const tarn_fixed_options *options) {
    if (!buffer_is_valid(buffer, size)) return NULL;
    tarn_fixed fresh = {.fineness = fineness_for(size)};
    if (options) {
        for (size_t i = 0; i < sizeof options->reserved / sizeof *options->reserved; i++)
            if (options->reserved[i]) return NULL;
        fresh.guards = options->guards;
        fresh.on_error = options->on_error;
        fresh.context = options->context;
    }
    size_t skip = (0 - (uintptr_t)buffer) % _Alignof(tarn_fixed);
    layout plan;
    if (!layout_plan(&fresh, (uintptr_t)buffer, size, skip + sizeof fresh, &plan)) return NULL;
    tarn_fixed *heap = memcpy((char *)buffer + skip, &fresh, sizeof fresh);
    heap->lowest = (uintptr_t)heap;
    seal_choose(heap);
    heap->regions = region_make(heap, buffer, size, &plan);
    return heap;
}

tarn_fixed *tarn_fixed_init(void *buffer, size_t size) {
    return tarn_fixed_init_with(buffer, size, NULL);
}

int tarn_fixed_add(tarn_fixed *heap, void *buffer, size_t size) {
    uintptr_t start = (uintptr_t)buffer;
    layout plan;
    if (!buffer_is_valid(buffer, size) || !layout_plan(heap, start, size, 0, &plan)) return -1;
    region **end = &heap->regions;
    for (; *end; end = &(*end)->next)
        if (start < (*end)->end && (*end)->start < start + size) return -1;
    *end = region_make(heap, buffer, size, &plan);
    return 0;
}

/* ---- Looking inside ---- */

size_t tarn_fixed_usable_size(const tarn_fixed *heap, const void *pointer) {
    site s;
    if (!site_find(heap, pointer, heap->guards, &s)) return 0;
    return usable_size(heap, s.self, s.size);
}

/* The most that a free block could give. With guards the smallest blocks can give nothing. */
static size_t free_room(const tarn_fixed *heap, size_t size) {
    return size - smaller(size, overhead(heap));
}

/* Only the first block of the highest class counts, since list_find sees no other. */
size_t tarn_fixed_largest(const tarn_fixed *heap) {
    if (!heap->summary) return 0;
    size_t index = highest_bit(heap->summary);
    const block *b = heap->lists[index * BITMAP_BITS + highest_bit(heap->bitmaps[index])];
    size_t size = tag_read(heap, b) - IS_FREE;
    if (size_is_possible(heap, size)) return free_room(heap, size);
    report(heap, TARN_FIXED_BROKEN_TAG, ahead(b, front(heap)));
    return 0;
}

tarn_fixed_stats tarn_fixed_get_stats(const tarn_fixed *heap) {
    return (tarn_fixed_stats){.capacity = heap->capacity,
                              .used = heap->used,
                              .peak = heap->peak,
                              .blocks = heap->blocks,
                              .refusals = heap->refusals};
}

/* Verifies one block met on a walk, by itself. */
static tarn_fixed_error block_check(const tarn_fixed *heap, const block *b, size_t size) {
    if (!size) return TARN_FIXED_BROKEN_TAG;
    if (!(tag_read(heap, b) & IS_FREE))
        return heap->guards ? guards_check(heap, b, size) : TARN_FIXED_OK;
    bool sound = links_are_sound(heap, b) && *footer_before(ahead(b, size)) == b;
    return sound ? TARN_FIXED_OK : TARN_FIXED_BROKEN_TAG;
}

int tarn_fixed_walk(const tarn_fixed *heap, int (*visit)(void *, size_t, bool, void *),
                    void *context) {
    for (const region *r = heap->regions; r; r = r->next) {
        for (block *b = r->first; b != r->last;) {
            size_t size = region_block_size(heap, r, b);
            void *bytes = ahead(b, front(heap));
            tarn_fixed_error error = block_check(heap, b, size);
            if (error) {
                report(heap, error, bytes);
                return -1;
            }
            bool live = !(tag_read(heap, b) & IS_FREE);
            size_t usable = live ? usable_size(heap, b, size) : free_room(heap, size);
            int result = visit(bytes, usable, live, context);
            if (result) return result;
            b = ahead(b, size);
        }
    }
    return 0;
}

/* What a check has counted so far, and the place that it has reached. */
typedef struct {
    size_t used, live, free;
    const void *address;
} census;

static tarn_fixed_error region_check(const tarn_fixed *heap, const region *r, census *seen) {
    size_t expected = 0; /* the AFTER_FREE flag that the next tag must have */
    for (const block *b = r->first; b != r->last;) {
        size_t tag = tag_read(heap, b), size = region_block_size(heap, r, b);
        seen->address = ahead(b, front(heap));
        if ((tag & AFTER_FREE) != expected || (expected && tag & IS_FREE))
            return TARN_FIXED_BROKEN_TAG;
        tarn_fixed_error error = block_check(heap, b, size);
        if (error) return error;
        if (tag & IS_FREE) {
            const void *change = heap->guards ? freed_fill_change(b, size) : NULL;
            if (change) {
                seen->address = change;
                return TARN_FIXED_WRITE_AFTER_FREE;
            }
            seen->free++;
        } else {
            seen->live++;
            seen->used += size;
        }
        expected = tag & IS_FREE ? AFTER_FREE : 0;
        b = ahead(b, size);
    }
    return tag_read(heap, r->last) == expected ? TARN_FIXED_OK : TARN_FIXED_BROKEN_TAG;
}

/* Whether the lists hold exactly `count` blocks, each in its class, and the bitmaps agree. */
static bool table_is_sound(const tarn_fixed *heap, size_t count) {
    for (size_t size_class = 0; size_class < heap->classes; size_class++) {
        size_t bitmap = heap->bitmaps[size_class / BITMAP_BITS];
        if (!(bitmap >> size_class % BITMAP_BITS & 1) != !heap->lists[size_class]) return false;
        if (!(heap->summary >> size_class / BITMAP_BITS & 1) != !bitmap) return false;
        for (const block *b = heap->lists[size_class]; b; b = b->next)
            if (!count-- || !is_inside(heap, b) ||
                class_of(heap->fineness, tag_size(tag_read(heap, b))) != size_class)
                return false;
    }
    return count == 0;
}

tarn_fixed_error tarn_fixed_check(const tarn_fixed *heap) {
    census seen = {0};
    tarn_fixed_error error = TARN_FIXED_OK;
    for (const region *r = heap->regions; r && !error; r = r->next)
        error = region_check(heap, r, &seen);
    if (!error && (seen.used != heap->used || seen.live != heap->blocks ||
                   !table_is_sound(heap, seen.free))) {
        error = TARN_FIXED_BROKEN_TAG;
        seen.address = heap;
    }
    if (error && heap->on_error) report(heap, error, seen.address);
    return error;
}

const char *tarn_fixed_error_text(tarn_fixed_error error) {
    switch (error) {
    case TARN_FIXED_OK: return "no error";
    case TARN_FIXED_DOUBLE_FREE: return "double free";
    case TARN_FIXED_BAD_POINTER: return "not a block of this heap";
    case TARN_FIXED_BROKEN_TAG: return "broken tag or link";
    case TARN_FIXED_UNDERFLOW: return "write before a block";
    case TARN_FIXED_OVERFLOW: return "write past a block";
    case TARN_FIXED_WRITE_AFTER_FREE: return "write after free";
    }
    return "unknown error";
}
