/* A daemon closes every descriptor and opens files of its own. No report is written into them. */
#include "case.h"

#include <sys/stat.h>

static char path[] = "/tmp/data-XXXXXX";

static void be_daemon(size_t size) {
    filled(size); /* a leak to report */
    for (int file = 0; file < 1024; file++) close(file);
    for (int i = 0; i < 300; i++) open(path, O_WRONLY | O_APPEND);
    exit(0);
}

int main(int argc, char **argv) {
    if (argc == 1) restart_with_options(argv, "debug,leaks=all,stats");
    close(mkstemp(path));
    int status = status_of(be_daemon, 100);
    struct stat data;
    REQUIRE(stat(path, &data) == 0);
    unlink(path);
    REQUIRE(WIFEXITED(status));
    dprintf(1, "%ld stray bytes in the data file\n", (long)data.st_size);
    _exit(data.st_size != 0);
}
