/* A hardened service is killed by any system call that it has not listed. Such lists often lack
   these, which the C library's allocator never makes. */
#include "case.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define KILL_ON(call)                                                                              \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),                                               \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)

static void *blocks[64 * KIB];

int main(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        KILL_ON(SYS_mincore),
        KILL_ON(SYS_clone),
        KILL_ON(SYS_mbind),
        KILL_ON(SYS_getcpu),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {COUNT_OF(rules), rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
        skip("no system call filters");

    use_sizes_up_to(32 * MIB);
    for (size_t size = MIB; size <= 64 * MIB; size *= 4) free(calloc(1, size));
    void *moving = filled(32 * MIB), *pin = filled(32 * MIB);
    free(resized(moving, 64 * MIB));
    free(pin);
    leave_survivors(blocks, COUNT_OF(blocks), KIB, 100);
    malloc_trim(0);
    puts("survived");
    return 0;
}
