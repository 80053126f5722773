/* Recognises programs that the loader would quietly run without Tarn. */
#include "run.h"
#include "support.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

typedef struct {
    GElf_Ehdr header;
    bool has_loader;
} binary;

static bool is_runnable(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static const char *locate(const char *name) {
    if (strchr(name, '/')) return is_runnable(name) ? name : NULL;
    const char *search = getenv("PATH");
    char *rest = must(strdup(search ? search : "/bin:/usr/bin"));
    for (char *folder; (folder = strsep(&rest, ":"));) {
        char *path = text_format("%s/%s", *folder ? folder : ".", name);
        if (is_runnable(path)) return path;
    }
    return NULL;
}

/* Returns false for a script, and for a file that cannot be read. */
static bool binary_read(const char *path, binary *result) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    Elf *elf = elf_begin(file, ELF_C_READ, NULL);
    bool is_elf = gelf_getehdr(elf, &result->header);
    result->has_loader = false;
    GElf_Phdr segment;
    for (int i = 0; is_elf && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_INTERP) result->has_loader = true;
    elf_end(elf);
    close(file);
    return is_elf;
}

static bool gains_privileges(const char *path) {
    struct stat status;
    if (stat(path, &status)) return false;
    return (status.st_mode & S_ISUID && status.st_uid != getuid()) ||
           (status.st_mode & S_ISGID && status.st_gid != getgid()) ||
           (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

void program_check(const char *name, const char *library) {
    const char *path = locate(name);
    binary program, tarn;
    if (!binary_read(library, &tarn)) fail("%s is not a readable shared library", library);
    if (!path || !binary_read(path, &program)) return;

    const char *obstacle = NULL;
    if (program.header.e_machine != tarn.header.e_machine ||
        program.header.e_ident[EI_CLASS] != tarn.header.e_ident[EI_CLASS])
        obstacle = "is built for another architecture";
    else if (!program.has_loader && !text_starts_with(text_base_name(path), "ld-"))
        obstacle = "is statically linked";
    else if (gains_privileges(path))
        obstacle = "is setuid, setgid or has capabilities";
    if (obstacle)
        warn("%s %s, so Tarn cannot be preloaded; it runs without Tarn unless it was linked with "
             "libtarn-malloc",
             path, obstacle);
}
