/* What Tarn asks of the compiler beyond C11. gcc and clang both have all of it. */
#ifndef TARN_BASE_COMPILER_H
#define TARN_BASE_COMPILER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define assume(condition) ((condition) ? (void)0 : __builtin_unreachable())

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define COLD __attribute__((cold, noinline))
#define EXPORT __attribute__((visibility("default")))
#define WEAK __attribute__((weak))

/* For a function that may read words while another thread writes them, and bears any mixture of old
 * and new values. It spares a fast path the atomic stores, which gcc addresses less well. */
#if defined(__SANITIZE_THREAD__) && !defined(__clang__) /* gcc would move reads to the caller */
#define UNSYNCHRONISED __attribute__((no_sanitize("thread"), noipa))
#define UNSYNCHRONISED_INLINE UNSYNCHRONISED __attribute__((unused)) static
#else
#define UNSYNCHRONISED __attribute__((no_sanitize("thread")))
#define UNSYNCHRONISED_INLINE UNSYNCHRONISED static inline
#endif

#ifdef _WIN32
#define INTERNAL
#define THREAD_LOCAL _Thread_local
void *__emutls_get_address(void *) __asm__("os_thread_variable"); /* see windows/thread_local.c */
#else
/* Marks a variable of another file as this library's own, so that it is reached without the GOT. */
#define INTERNAL __attribute__((visibility("hidden")))

/* Any other TLS model may allocate on first use. */
#define THREAD_LOCAL __attribute__((tls_model("initial-exec"))) _Thread_local
#endif

#define load_relaxed(object) atomic_load_explicit(object, memory_order_relaxed)
#define store_relaxed(object, value) atomic_store_explicit(object, value, memory_order_relaxed)

/* A relaxed load for the fast paths. gcc spends extra instructions on an atomic one's address. */
#if defined(__clang__) || defined(__SANITIZE_THREAD__)
#define load_quickly(type, object) load_relaxed(object)
#else
#define load_quickly(type, object) (*(const type *)(object))
#endif

/* Makes the compiler compute a variable here, and use it as it is. */
#define settle_in_register(variable) __asm__("" : "+r"(variable))

/* For a counter that is written under a lock, and read without it as a hint. */
#define add_relaxed(object, amount) store_relaxed(object, load_relaxed(object) + (amount))
#define subtract_relaxed(object, amount) store_relaxed(object, load_relaxed(object) - (amount))

/* The tests' build checks assertions and lock ranks. */
#ifndef TARN_CHECKED
#define TARN_CHECKED 0
#endif

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

enum { CACHE_LINE = 64 };

/* The bits of the addresses that the system hands out unless it is asked for higher ones. */
#ifdef __x86_64__
#define ADDRESS_BITS 47
#else
#define ADDRESS_BITS (sizeof(void *) == 8 ? 48 : 32)
#endif

ALWAYS_INLINE void cpu_relax(void) {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

#endif
