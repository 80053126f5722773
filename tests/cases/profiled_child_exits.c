/* A child that was forked while another thread walked the list of libraries can still exit when it
   is being profiled. */
#include "case.h"

#include <ftw.h>
#include <link.h>

static pthread_barrier_t inside;

static int linger(struct dl_phdr_info *module, size_t size, void *context) {
    (void)module, (void)size, (void)context;
    pthread_barrier_wait(&inside);
    usleep(300000);
    return 1;
}

static void *walk(void *unused) {
    dl_iterate_phdr(linger, NULL);
    return unused;
}

static void allocate_and_exit(size_t size) {
    alarm(3);
    for (int i = 0; i < 100; i++) filled(size);
    exit(0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int main(int argc, char **argv) {
    char folder[4096] = "/tmp/profiles-XXXXXX";
    if (argc == 1) {
        REQUIRE(mkdtemp(folder) && chdir(folder) == 0);
        restart_with_options(argv, "profile=heap");
    }
    REQUIRE(getcwd(folder, sizeof folder) && strstr(folder, "/profiles-"));
    pthread_barrier_init(&inside, NULL, 2);
    pthread_t thread = start_thread(walk, NULL);
    pthread_barrier_wait(&inside);
    int status = status_of(allocate_and_exit, 100 * KIB);
    pthread_join(thread, NULL);
    printf("wait status %d\n", status);
    fflush(stdout);
    nftw(folder, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
    _exit(status != 0); /* Without a snapshot of its own. */
}
