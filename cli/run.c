/* `tarn run`: turns flags into environment variables, and then becomes the program. Since no
 * parent stays behind, signals, the pid and the exit status are the program's own. */
#include "run.h"
#include "command.h"
#include "support.h"

#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

/* As in env(1), these are rare among programs' own statuses. */
enum { STATUS_FAILED = 125, STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 };

static int parse_signal(const char *text) {
    /* The others cannot be caught, or report faults. */
    static const struct {
        const char *name;
        int number;
    } usable[] = {{"HUP", SIGHUP},   {"INT", SIGINT},     {"QUIT", SIGQUIT},     {"USR1", SIGUSR1},
                  {"USR2", SIGUSR2}, {"ALRM", SIGALRM},   {"TERM", SIGTERM},     {"URG", SIGURG},
                  {"PROF", SIGPROF}, {"WINCH", SIGWINCH}, {"VTALRM", SIGVTALRM}, {"PWR", SIGPWR}};
    const char *name = strncasecmp(text, "SIG", 3) ? text : text + 3;
    int number = parse_positive(text);
    for (size_t i = 0; i < COUNT_OF(usable); i++)
        if (number == usable[i].number || !strcasecmp(name, usable[i].name))
            return usable[i].number;
    if (number >= SIGRTMIN && number <= SIGRTMAX) return number;
    if (!strcasecmp(name, "RTMIN")) return SIGRTMIN;
    int offset = strncasecmp(name, "RTMIN+", 6) ? 0 : parse_positive(name + 6);
    if (offset && offset <= SIGRTMAX - SIGRTMIN) return SIGRTMIN + offset;
    fail("--profile-signal: '%s' is not a signal that can ask for a snapshot; try USR2", text);
}

/* The path is made absolute because the program may change folder, and checked now because the
 * snapshot may be hours away. */
static char *profile_path(const char *file) {
    struct stat status;
    if (!*text_base_name(file) || (stat(file, &status) == 0 && !S_ISREG(status.st_mode)))
        fail("--profile: '%s' does not name a regular file", file);
    char *folder = realpath(dirname(must(strdup(file))), NULL);
    if (!folder || access(text_format("%s/.", folder), W_OK | X_OK))
        fail("--profile: cannot write %s: %s", file, strerror(errno));
    return text_format("%s/%s", strcmp(folder, "/") ? folder : "", text_base_name(file));
}

static const char *absolute_path(const char *file) {
    return *file == '/' ? file : text_format("%s/%s", (char *)must(getcwd(NULL, 0)), file);
}

static char *escape_value(const char *value) {
    char *escaped = allocate_zeroed(strlen(value) + 1, 2);
    for (char *end = escaped; *value; value++) {
        if (strchr(",;:|& \t\r\n\\", *value)) *end++ = '\\';
        *end++ = *value;
    }
    return escaped;
}

static void set_variable(const char *name, const char *value) {
    if (setenv(name, value, 1)) fail("cannot set %s: %s", name, strerror(errno));
}

/* The library lets a later option override an earlier one. */
static void add_options(const char *added) {
    const char *present = getenv("TARN_OPTIONS");
    if (!present || !*present) {
        set_variable("TARN_OPTIONS", added);
        return;
    }
    bool escaping = false;
    for (const char *at = present; *at; at++) escaping = !escaping && *at == '\\';
    if (escaping) fail("the options '%s' end in a lone backslash; write it twice", present);
    if (*added) set_variable("TARN_OPTIONS", text_format("%s,%s", present, added));
}

static bool names_profile(const char *options) {
    return options && (text_starts_with(options, "profile=") || strstr(options, ",profile="));
}

static void apply_flags(int count, char **arguments) {
    static const struct option options[] = {{"stats", no_argument, NULL, 's'},
                                            {"control", no_argument, NULL, 'c'},
                                            {"debug", no_argument, NULL, 'd'},
                                            {"suppressions", required_argument, NULL, 'u'},
                                            {"profile", required_argument, NULL, 'p'},
                                            {"profile-signal", required_argument, NULL, 'g'},
                                            {"profile-every", required_argument, NULL, 'e'},
                                            {"profile-sample", required_argument, NULL, 'r'},
                                            {"profile-keep", required_argument, NULL, 'k'},
                                            {"options", required_argument, NULL, 'o'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    bool profiled = false, controlled = false, needs_file = false, needs_sampler = false;
    for (int option; (option = next_option(count, arguments, options, true)) != -1;) {
        switch (option) {
        case 's': add_options("stats=1"); break;
        case 'c':
            add_options("control=1");
            controlled = true;
            break;
        case 'd': add_options("debug=1"); break;
        case 'u':
            if (access(optarg, R_OK)) fail("--suppressions: %s: %s", optarg, strerror(errno));
            add_options(text_format("suppressions=%s", escape_value(absolute_path(optarg))));
            break;
        case 'p':
            add_options(text_format("profile=%s", escape_value(profile_path(optarg))));
            profiled = true;
            break;
        case 'g':
            add_options(text_format("profile_signal=%d", parse_signal(optarg)));
            needs_file = true;
            break;
        case 'e':
            if (!parse_positive(optarg))
                fail("--profile-every: '%s' is not a whole number of seconds above 0", optarg);
            add_options(text_format("profile_every=%d", parse_positive(optarg)));
            needs_file = true;
            break;
        case 'r':
        case 'k': /* the library names a bad value */
            add_options(text_format("profile_%s=%s", option == 'r' ? "sample" : "keep",
                                    escape_value(optarg)));
            *(option == 'r' ? &needs_sampler : &needs_file) = true;
            break;
        default: add_options(optarg); profiled |= names_profile(optarg);
        }
    }
    bool has_file = names_profile(getenv("TARN_OPTIONS"));
    if ((needs_file || (needs_sampler && !controlled)) && !has_file)
        fail("the other --profile flags need --profile FILE");
    /* Under an outer profiled run and with no file of its own, this is just another child. */
    if (profiled || (has_file && !getenv("TARN_PROFILE_PID")))
        set_variable("TARN_PROFILE_PID", text_format("%d", getpid()));
}

int run_command(int count, char **arguments) {
    failure_status = STATUS_FAILED;
    apply_flags(count, arguments);
    if (optind == count) fail("run needs a program: tarn run [OPTION...] -- PROGRAM [ARGUMENT...]");
    char **program = arguments + optind;

    /* Tarn goes first, so that it wins over any other allocator in the list. */
    const char *library = preload_path(), *others = getenv("LD_PRELOAD");
    set_variable("LD_PRELOAD", others && *others ? text_format("%s:%s", library, others) : library);
    program_check(program[0], library);

    execvp(program[0], program);
    failure_status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    if (errno != ENOENT) fail("cannot run %s: %s", program[0], strerror(errno));
    if (!strchr(program[0], '/')) fail("%s: program not found in PATH", program[0]);
    if (access(program[0], F_OK)) fail("%s: program not found", program[0]);
    fail("cannot run %s: its interpreter or dynamic loader was not found", program[0]);
}
