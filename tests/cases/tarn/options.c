/* An unknown name in TARN_OPTIONS gets one warning that names it, even when the first allocation
   comes before the C library has set up its environment. With the argument `setuid`: a setuid copy
   of this program does not read the variable at all. */
#include "../case.h"

#include <sys/auxv.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#define UNKNOWN "no_such_option"
enum { NOBODY = 65534 };

BEFORE_CONSTRUCTORS(earliest) { free(filled(100)); }

/* Runs `program` with the unknown option, and counts how often it is named. */
static int warnings_from(int program, bool secure) {
    int ends[2], status, count = 0;
    REQUIRE(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0) {
        char *arguments[] = {"options", "child", NULL};
        char *environment[] = {"TARN_OPTIONS=" UNKNOWN "=1", NULL};
        dup2(ends[1], STDERR_FILENO);
        fexecve(program, arguments, environment);
        _exit(2);
    }
    close(ends[1]);
    char said[4096] = {0};
    fread(said, 1, sizeof said - 1, fdopen(ends[0], "r"));
    REQUIRE(waitpid(child, &status, 0) == child && WIFEXITED(status));
    if (secure && WEXITSTATUS(status) == 0) skip("the setuid bit has no effect here");
    REQUIRE(WEXITSTATUS(status) == secure);
    for (const char *at = said; (at = strstr(at, UNKNOWN)); at++) count++;
    return count;
}

/* The copy has no name by the time it is setuid, and belongs to a user with no rights. */
static int setuid_copy(int program) {
    char path[] = "setuid-XXXXXX";
    int copy = mkstemp(path), readable = open(path, O_RDONLY);
    REQUIRE(copy >= 0 && readable >= 0 && unlink(path) == 0);
    while (sendfile(copy, program, NULL, MIB) > 0) {
    }
    if (getuid() == NOBODY || fchown(copy, NOBODY, NOBODY))
        skip("not permitted to give a file away");
    REQUIRE(fchmod(copy, S_ISUID | 0555) == 0);
    close(copy);
    return readable;
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "child") == 0) {
        use_sizes_up_to(MIB);
        return getauxval(AT_SECURE) != 0;
    }
    int program = open("/proc/self/exe", O_RDONLY);
    CHECK(warnings_from(program, false) == 1);
    if (argc == 2) CHECK(warnings_from(setuid_copy(program), true) == 0);
    return verdict();
}
