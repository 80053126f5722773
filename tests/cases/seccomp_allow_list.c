/* A single-threaded daemon allows only the calls that map memory, and kills itself on any other. */
#include "case.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define ALLOW(name)                                                                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1),                                         \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static void *blocks[4000];

static void confined(size_t count) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ALLOW(brk),
        ALLOW(mmap),
        ALLOW(munmap),
        ALLOW(mremap),
        ALLOW(mprotect),
        ALLOW(madvise),
        ALLOW(futex),
        ALLOW(clock_gettime),
#ifdef SYS_mmap2 /* the same calls, as a 32-bit C library makes them */
        ALLOW(mmap2),
        ALLOW(futex_time64),
        ALLOW(clock_gettime64),
#endif
        ALLOW(exit_group),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    free(filled(100));
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
              &(struct sock_fprog){sizeof rules / sizeof *rules, rules}))
        _exit(2);
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < count; i++) blocks[i] = filled((size_t)32 << i % 14);
        for (size_t i = 0; i < count; i++) free(blocks[i]);
    }
    free(realloc(calloc(1, 40 * MIB), 90 * MIB));
    malloc_trim(0);
}

int main(void) {
    int status = status_of(confined, 4000);
    printf("wait status %d\n", status);
    return status != 0;
}
