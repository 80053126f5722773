/* Writes a file whole or not at all: under a temporary name beside it, then renamed. */
#include "report.h"
#include "support.h"

#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static mode_t default_mode(void) {
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

/* Returns an errno value, or 0. */
static int replace(const char *path, mode_t mode, const char *bytes, size_t size) {
    char *temporary = text_format("%s/.tarn-XXXXXX", dirname(must(strdup(path))));
    int descriptor = mkstemp(temporary);
    if (descriptor < 0) return errno;
    FILE *file = must(fdopen(descriptor, "w"));
    bool done = fwrite(bytes, 1, size, file) == size && !fflush(file) &&
                !fchmod(descriptor, mode) && !fsync(descriptor) && !rename(temporary, path);
    int error = done ? 0 : errno;
    fclose(file);
    if (!done) unlink(temporary);
    return error;
}

/* A pipe or a device must be written to, not replaced. */
static int stream_to(const char *path, const char *bytes, size_t size) {
    FILE *file = fopen(path, "w");
    return file && fwrite(bytes, 1, size, file) == size && !fclose(file) ? 0 : errno;
}

void output_write(const char *path, const report *found, void (*write)(const report *, FILE *)) {
    char *bytes;
    size_t size;
    FILE *memory = must(open_memstream(&bytes, &size));
    write(found, memory);
    must(ferror(memory) || fclose(memory) ? NULL : bytes);
    output_write_bytes(path, bytes, size);
    free(bytes);
}

void output_write_bytes(const char *path, const char *bytes, size_t size) {
    signal(SIGXFSZ, SIG_IGN); /* a file size limit is then an error, which can be cleaned up */
    struct stat status;
    int error;
    if (stat(path, &status)) {
        error = replace(path, default_mode(), bytes, size);
    } else if (S_ISREG(status.st_mode)) {
        char *target = realpath(path, NULL); /* a symbolic link stays one */
        error = target ? replace(target, status.st_mode & 0777, bytes, size) : errno;
    } else {
        error = stream_to(path, bytes, size);
    }
    if (error) fail("cannot write %s: %s", path, strerror(error));
}
