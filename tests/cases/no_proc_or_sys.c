/* The heap starts and works in an empty root, without /proc, /sys or /dev, and with no file
   descriptor to spare. */
#include "case.h"

#include <sched.h>

BEFORE_CONSTRUCTORS(enter_empty_root) {
    char folder[] = "/tmp/tarn-root-XXXXXX";
    REQUIRE(mkdtemp(folder) && chdir(folder) == 0 && rmdir(folder) == 0);
    if (chroot(".") && (unshare(CLONE_NEWUSER) || chroot(".")))
        skip("not permitted to change root");
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
}

static void *body(void *argument) {
    use_sizes_up_to(32 * MIB);
    return argument;
}

int main(void) {
    watchdog(PATIENCE);
    REQUIRE(access("/proc", F_OK) && access("/sys", F_OK));
    body(NULL);
    pthread_join(start_thread(body, NULL), NULL);
    malloc_trim(0);
    CHECK(child_allocates());
    return verdict();
}
