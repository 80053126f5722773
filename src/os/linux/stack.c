/* Walks the stack without frame pointers, at a few nanoseconds a frame: the rule for each return
 * address is read from the unwind tables once, and kept in a cache that needs no lock. */
#include "os/stack.h"

#include "os/linux/unwind.h"

#include <string.h>
#include <sys/auxv.h>
#include <ucontext.h>

#define WORD sizeof(uintptr_t)

/* An unwind_rule in 64 bits, with offsets in words. */
union step {
    uint64_t bits;
    struct {
        uint64_t top : 20; /* negated for TOP_SAVED_AT_FP */
        uint64_t kind : 2;
        uint64_t in_tarn : 1;
        uint64_t return_address : 12, frame_pointer : 12; /* below the top */
        uint64_t code : 16; /* the end of the call, to notice another library at the same address */
    };
};

/* An address has two places, the newer first. `check` is the address plus a multiple of `step`, so
 * that half of an update matches nothing. */
enum { CACHE_SETS = 1 << 13 };
static _Alignas(CACHE_LINE) struct place { _Atomic uint64_t check, step; } cache[CACHE_SETS][2];

ALWAYS_INLINE uint64_t check_for(uintptr_t pc, union step step) {
    return pc + step.bits * UINT64_C(0x9e3779b97f4a7c15);
}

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
    size_t frame_pointer = (size_t)-rule.frame_pointer / WORD;
    union step step = {0};
    step.in_tarn = rule.in_tarn;
    if (rule.kind != TOP_UNKNOWN && top >> 20 == 0 && (return_address | frame_pointer) >> 12 == 0) {
        step.top = top & 0xfffff;
        step.kind = rule.kind & 3;
        step.return_address = return_address & 0xfff;
        step.frame_pointer = frame_pointer & 0xfff;
        step.code = code_before(pc);
    }
    store_relaxed(&set[1].check, load_relaxed(&set[0].check));
    store_relaxed(&set[1].step, load_relaxed(&set[0].step));
    store_relaxed(&set[0].check, check_for(pc, step));
    store_relaxed(&set[0].step, step.bits);
    return step;
}

ALWAYS_INLINE union step step_at(uintptr_t pc) {
    struct place *set = cache[pc % CACHE_SETS];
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
    pc &= ((uintptr_t)1 << ADDRESS_BITS) - 1;
#endif
    return pc;
}

__attribute__((no_sanitize("address", "thread"))) static size_t
walk(uintptr_t pc, uintptr_t sp, uintptr_t fp, void **frames, size_t most) {
    uintptr_t bound = stack_bound(sp);
    size_t count = 0;
    while (pc && count < most) {
        union step step = step_at(pc);
        if (count || !step.in_tarn) frames[count++] = (void *)pc;
        uintptr_t top = sp + step.top * WORD, callers_fp = fp;
        if (unlikely(step.kind != TOP_FROM_SP)) {
            if (step.kind == TOP_UNKNOWN || fp < sp || fp >= bound) break;
            top = fp + step.top * WORD;
            if (step.kind == TOP_SAVED_AT_FP) {
                top = *((const uintptr_t *)fp - step.top);
                callers_fp = *(const uintptr_t *)fp;
            }
        }
        if (unlikely(top <= sp || top > bound)) break;
        const uintptr_t *words = (const uintptr_t *)top;
        fp = step.frame_pointer ? *(words - step.frame_pointer) : callers_fp;
        pc = without_signature(*(words - step.return_address));
        sp = top;
    }
    return count;
}

NOINLINE size_t os_stack_capture(void **frames, size_t most) {
#if defined(__x86_64__) || defined(__i386__)
    const uintptr_t *frame = __builtin_frame_address(0);
    return walk(frame[1], (uintptr_t)(frame + 2), frame[0], frames, most);
#elif defined(__aarch64__)
    uintptr_t pc, sp, fp = (uintptr_t)__builtin_frame_address(0);
    __asm__ volatile("mov %1, sp\n\tadr %0, . + 4" : "=r"(pc), "=r"(sp) : "r"(fp) : "memory");
    size_t count = walk(pc, sp, fp, frames, most);
    __asm__ volatile("" ::: "memory"); /* not a tail call: the walk starts in this frame */
    return count;
#else
    return walk(0, 0, 0, frames, most);
#endif
}

/* One is added to the instruction's address, so that it reads like a return address. */
size_t os_stack_capture_interrupted(const void *context, void **frames, size_t most) {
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
    return walk((uintptr_t)pc + 1, (uintptr_t)sp, (uintptr_t)fp, frames, most);
}
