/* System calls that bypass the C library: tracing shims wrap its functions with code that
 * allocates, and `free` must not change errno. Failure is a small negative result. */
#ifndef TARN_OS_LINUX_SYSCALL_H
#define TARN_OS_LINUX_SYSCALL_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Elsewhere the calls may take other arguments, as mmap does on s390x, and stacks look different.
 */
#if !(defined(__x86_64__) && defined(__LP64__)) && !defined(__i386__) &&                           \
    !(defined(__aarch64__) && defined(__LP64__) && defined(__AARCH64EL__))
#error "Tarn's Linux layer knows x86-64, 32-bit x86 and little-endian aarch64"
#endif

static inline long system_call6(long number, long a, long b, long c, long d, long e, long f) {
#if defined(__x86_64__)
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#elif defined(__aarch64__)
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b,
                     x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e,
                     x5 __asm__("x5") = f;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
#else /* 32-bit x86 */
    int saved = errno;
    long result = syscall(number, a, b, c, d, e, f);
    if (result == -1) result = -errno;
    errno = saved;
    return result;
#endif
}

#define system_call(...) system_call_padded(__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define system_call_padded(number, a, b, c, d, e, f, ...)                                          \
    system_call6(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

static inline bool system_call_failed(long result) { return (unsigned long)result > -4096UL; }

/* Returns 0 or an error number. */
static inline int system_write_all(int file, const char *bytes, size_t length) {
    while (length) {
        long written = system_call(SYS_write, file, bytes, length);
        if (written == -EINTR) continue;
        if (written <= 0) return written ? (int)-written : EIO;
        bytes += written;
        length -= (size_t)written;
    }
    return 0;
}

#endif
