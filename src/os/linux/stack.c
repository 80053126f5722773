/* Walks the stack without frame pointers, at a few nanoseconds a frame: the rule for each return
 * address is read from the unwind tables once, and kept in a cache that needs no lock. */
#include "os/stack.h"

#include "os/linux/unwind.h"
#include "os/memory.h"

#include <string.h>
#include <sys/auxv.h>
#include <ucontext.h>

#define WORD sizeof(uintptr_t)
#define SPREAD UINT64_C(0x9e3779b97f4a7c15)

/* An unwind_rule in 64 bits, with offsets in words. */
union step {
    uint64_t bits;
    struct {
        uint64_t top : 20; /* negated for TOP_SAVED_AT_FP */
        uint64_t kind : 2;
        uint64_t in_tarn : 1;
        uint64_t return_address : 20; /* below the top; on aarch64 by the whole frame */
        uint64_t frame_pointer : 5;   /* below the return address, or 0 if it is not saved */
        uint64_t code : 16; /* the end of the call, to notice another library at the same address */
    };
};

/* An address has two places, the newer first. `check` is the address plus a multiple of `step`, so
 * that half of an update matches nothing. */
enum { CACHE_SETS = 1 << 13 };
struct place {
    _Atomic uint64_t check, step;
};

/* The tables here are mapped at their first use, since most programs never walk a stack. */
static NOINLINE void *map_table(void *_Atomic *table, size_t size) {
    void *none = NULL, *made = os_map(size, 0);
    if (!made || atomic_compare_exchange_strong(table, &none, made)) return made;
    os_unmap(made, size);
    return none;
}

ALWAYS_INLINE void *table_at(void *_Atomic *table, size_t size) {
    void *mapped = load_relaxed(table);
    return likely(mapped) ? mapped : map_table(table, size);
}

ALWAYS_INLINE uint64_t check_for(uintptr_t pc, union step step) { return pc + step.bits * SPREAD; }

ALWAYS_INLINE uint16_t code_before(uintptr_t pc) {
    uint16_t code;
    memcpy(&code, (const char *)pc - 4, sizeof code);
    return code;
}

ALWAYS_INLINE bool recall(struct place *place, uintptr_t pc, union step *step) {
    step->bits = load_relaxed(&place->step);
    return load_relaxed(&place->check) == check_for(pc, *step) &&
           (step->kind == TOP_UNKNOWN || step->code == code_before(pc));
}

static NOINLINE union step learn(struct place set[2], uintptr_t pc) {
    struct unwind_rule rule = unwind_rule_at(pc - 1);
    size_t top = (size_t)(rule.kind == TOP_SAVED_AT_FP ? -rule.top : rule.top) / WORD;
    size_t return_address = (size_t)-rule.return_address / WORD;
    size_t frame_pointer =
        rule.frame_pointer ? (size_t)(rule.return_address - rule.frame_pointer) / WORD : 0;
    union step step = {0};
    step.in_tarn = rule.in_tarn;
    if (rule.kind != TOP_UNKNOWN && (top | return_address) >> 20 == 0 && frame_pointer >> 5 == 0) {
        step.top = top & 0xfffff;
        step.kind = rule.kind & 3;
        step.return_address = return_address & 0xfffff;
        step.frame_pointer = frame_pointer & 31;
        step.code = code_before(pc);
    }
    store_relaxed(&set[1].check, load_relaxed(&set[0].check));
    store_relaxed(&set[1].step, load_relaxed(&set[0].step));
    store_relaxed(&set[0].check, check_for(pc, step));
    store_relaxed(&set[0].step, step.bits);
    return step;
}

ALWAYS_INLINE union step step_at(uintptr_t pc) {
    static void *_Atomic table;
    static struct place lone_set[2];
    struct place(*sets)[2] = table_at(&table, CACHE_SETS * sizeof *sets);
    struct place *set = likely(sets) ? sets[pc % CACHE_SETS] : lone_set;
    union step step;
    if (likely(recall(&set[0], pc, &step)) || recall(&set[1], pc, &step)) return step;
    return learn(set, pc);
}

/* No stack reaches past the thread's variables, or past what the kernel put above main's. */
ALWAYS_INLINE uintptr_t stack_bound(uintptr_t sp) {
    static THREAD_LOCAL uintptr_t above_main;
    if (sp < (uintptr_t)&above_main) return (uintptr_t)&above_main;
    if (unlikely(!above_main)) above_main = getauxval(AT_RANDOM);
    return sp < above_main ? above_main : UINTPTR_MAX;
}

ALWAYS_INLINE uintptr_t without_signature(uintptr_t pc) {
#ifdef __aarch64__
    /* XPACLRI, which knows how wide the kernel's addresses are. Older processors ignore it. */
    register uintptr_t link __asm__("x30") = pc;
    __asm__("hint 7" : "+r"(link));
    pc = link;
#endif
    return pc;
}

/* A frame, and the words that `pc` and `fp` were read from, if any. */
struct cursor {
    uintptr_t pc, sp, fp;
    const uintptr_t *pc_place, *fp_place;
};

/* The caller of the function with this frame address, or a frame further in. */
#if defined(__x86_64__) || defined(__i386__)
ALWAYS_INLINE struct cursor cursor_near(const uintptr_t *frame) {
    return (struct cursor){frame[1], (uintptr_t)(frame + 2), frame[0], frame + 1, frame};
}
#elif defined(__aarch64__)
ALWAYS_INLINE struct cursor cursor_near(const uintptr_t *frame) {
    (void)frame; /* it does not tell where the stack pointer was */
    struct cursor at = {.fp = (uintptr_t)__builtin_frame_address(0)};
    __asm__ volatile("mov %1, sp\n\tadr %0, . + 4" : "=r"(at.pc), "=r"(at.sp) : : "memory");
    return at;
}
#else
ALWAYS_INLINE struct cursor cursor_near(const uintptr_t *frame) {
    (void)frame;
    return (struct cursor){0};
}
#endif

/* Moves to the caller, or sets `pc` to 0. */
ALWAYS_INLINE void step_out(struct cursor *at, union step step, uintptr_t bound) {
    uintptr_t top = at->sp + step.top * WORD;
    at->pc = 0;
    if (step.kind != TOP_FROM_SP) {
        if (step.kind == TOP_UNKNOWN || at->fp < at->sp || at->fp >= bound) return;
        top = at->fp + step.top * WORD;
        if (unlikely(step.kind == TOP_SAVED_AT_FP)) {
            at->fp_place = (const uintptr_t *)at->fp;
            at->fp = *at->fp_place;
            top = *(at->fp_place - step.top);
        }
    }
    if (unlikely(top <= at->sp || top > bound)) return;
    at->pc_place = (const uintptr_t *)top - step.return_address;
    if (step.frame_pointer) {
        at->fp_place = at->pc_place - step.frame_pointer;
        at->fp = *at->fp_place;
    }
    at->pc = without_signature(*at->pc_place);
    at->sp = top;
}

/* Moves to the first frame that is not Tarn's, and returns its caller's return address. */
ALWAYS_INLINE uintptr_t leave_tarn(struct cursor *at, uintptr_t bound) {
    while (likely(at->pc)) {
        union step step = step_at(at->pc);
        struct cursor caller = *at;
        step_out(&caller, step, bound);
        if (!step.in_tarn) return caller.pc;
        *at = caller;
    }
    return 0;
}

ALWAYS_INLINE size_t walk(struct cursor at, void **frames, size_t most) {
    uintptr_t bound = stack_bound(at.sp);
    size_t count = 0;
    for (leave_tarn(&at, bound); at.pc && count < most; step_out(&at, step_at(at.pc), bound))
        frames[count++] = (void *)at.pc;
    return count;
}

NOINLINE size_t os_stack_capture(void **frames, size_t most) {
    return walk(cursor_near(__builtin_frame_address(0)), frames, most);
}

/* One is added to the instruction's address, so that it reads like a return address. */
NOINLINE size_t os_stack_capture_interrupted(const void *context, void **frames, size_t most) {
    const mcontext_t *saved = &((const ucontext_t *)context)->uc_mcontext;
#if defined(__x86_64__)
    const greg_t pc = saved->gregs[REG_RIP], sp = saved->gregs[REG_RSP], fp = saved->gregs[REG_RBP];
#elif defined(__i386__)
    const greg_t pc = saved->gregs[REG_EIP], sp = saved->gregs[REG_ESP], fp = saved->gregs[REG_EBP];
#elif defined(__aarch64__)
    const uint64_t pc = saved->pc, sp = saved->sp, fp = saved->regs[29];
#else
    const uintptr_t pc = UINTPTR_MAX, sp = (uintptr_t)saved, fp = 0;
#endif
    return walk((struct cursor){(uintptr_t)pc + 1, (uintptr_t)sp, (uintptr_t)fp, NULL, NULL},
                frames, most);
}

/* A walk is a chain of loads that each wait for the last. To see that the stack is one that was
 * walked before, the same words are compared, but their places are known in advance. A link is such
 * a word, below the distance in words to the next one, or 0 at the end. */
enum { MEMO_SETS = 1 << 11, MEMO_WAYS = 2, MOST_LINKS = 2 * STACK_NUMBERED_DEPTH - 1 };
enum { DISTANCE_SHIFT = 48 };
struct memo {
    _Atomic uint32_t version; /* odd while it is being written */
    _Atomic uint32_t number;
    _Atomic uint64_t links[MOST_LINKS];
};

/* Half of an update may lead to any word of the stack. */
__attribute__((no_sanitize("address"))) static inline uintptr_t peek(const uintptr_t *place) {
    return *place;
}

#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed" /* under sanitizers it cannot unroll */
#endif

/* The number of the stack at `place`, or 0. It reads only from `low` to `bound`. */
ALWAYS_INLINE uint32_t match(struct memo *memo, const uintptr_t *place, uintptr_t low,
                             uintptr_t bound) {
    uint32_t version = atomic_load_explicit(&memo->version, memory_order_acquire);
#pragma GCC unroll 32
    for (size_t i = 0; i < MOST_LINKS; i++) {
        uint64_t link = atomic_load_explicit(&memo->links[i], memory_order_acquire);
        if (without_signature(peek(place)) != link % ((uint64_t)1 << DISTANCE_SHIFT)) return 0;
        int64_t distance = (int64_t)link >> DISTANCE_SHIFT;
        if (!distance) break;
        place += distance;
        if (unlikely((uintptr_t)place - low >= bound - low)) return 0;
    }
    uint32_t number = atomic_load_explicit(&memo->number, memory_order_acquire);
    return load_relaxed(&memo->version) == (version & ~1u) ? number : 0;
}

struct trail {
    uint64_t links[MOST_LINKS];
    size_t count;
    const uintptr_t *last;
    bool broken;
};

static void trail_add(struct trail *trail, const uintptr_t *place, uint64_t word) {
    trail->broken |= !place || word >> DISTANCE_SHIFT;
    if (trail->broken) return;
    if (trail->count) {
        int64_t distance = place - trail->last;
        trail->broken = !distance || distance != (int16_t)distance;
        trail->links[trail->count - 1] |= (uint64_t)distance << DISTANCE_SHIFT;
    }
    trail->links[trail->count++] = word;
    trail->last = place;
}

static void remember(struct memo *set, const struct trail *trail, uint32_t number) {
    static THREAD_LOCAL unsigned turn;
    struct memo *memo = &set[load_relaxed(&set->version) ? ++turn % MEMO_WAYS : 0];
    uint32_t version = load_relaxed(&memo->version) & ~1u;
    if (!atomic_compare_exchange_strong(&memo->version, &version, version + 1)) return;
    for (size_t i = 0; i < trail->count; i++)
        atomic_store_explicit(&memo->links[i], trail->links[i], memory_order_release);
    atomic_store_explicit(&memo->number, number, memory_order_release);
    atomic_store_explicit(&memo->version, version + 2, memory_order_release);
}

static NOINLINE uint32_t walk_and_remember(struct cursor at, struct memo *set,
                                           os_stack_numberer *number_of) {
    uintptr_t bound = stack_bound(at.sp);
    void *frames[STACK_NUMBERED_DEPTH];
    struct trail trail = {.broken = !at.pc};
    size_t count = 0;
    while (at.pc) {
        trail_add(&trail, at.pc_place, at.pc);
        frames[count++] = (void *)at.pc;
        if (count == STACK_NUMBERED_DEPTH) break;
        /* Such a frame may vary in size, and leave an old return address where it was. */
        union step step = step_at(at.pc);
        if (step.kind == TOP_FROM_FP) trail_add(&trail, at.fp_place, at.fp);
        trail.broken |= step.kind == TOP_SAVED_AT_FP;
        step_out(&at, step, bound);
    }
    uint32_t number = number_of(frames, count);
    if (!trail.broken) remember(set, &trail, number);
    return number;
}

/* The depth and the first two calls nearly always tell stacks apart. */
NOINLINE uint32_t os_stack_number(const void *frame, os_stack_numberer *number_of) {
    struct cursor at = cursor_near(frame);
    uintptr_t bound = stack_bound(at.sp);
    uint64_t second = leave_tarn(&at, bound);
    uint64_t key = (at.pc + 3 * second + ((uint64_t)at.sp << 20)) * SPREAD;
    static void *_Atomic table;
    static struct memo lone_set[MEMO_WAYS];
    struct memo(*sets)[MEMO_WAYS] = table_at(&table, MEMO_SETS * sizeof *sets);
    struct memo *set = likely(sets) ? sets[key / (UINT64_MAX / MEMO_SETS + 1)] : lone_set;
    for (size_t way = 0; way < MEMO_WAYS && likely(at.pc && at.pc_place); way++) {
        uint32_t number = match(&set[way], at.pc_place, (uintptr_t)frame, bound);
        if (likely(number)) return number;
    }
    /* On some processors the cursor starts in this frame, which must outlast the walk. */
    volatile uint32_t number = walk_and_remember(at, set, number_of);
    return number;
}
