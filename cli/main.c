/* The `tarn` command: picks the subcommand. */
#include "command.h"
#include "support.h"

#include <libelf.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: tarn run [OPTION...] -- PROGRAM [ARGUMENT...]\n"
    "       tarn report FILE|FOLDER|PREFIX... [OPTION...]\n"
    "       tarn top PID [OPTION...]\n"
    "       tarn snapshot PID FILE | metrics PID | trim PID | set PID NAME=VALUE...\n"
    "       tarn --help | --version\n"
    "\n"
    "tarn run starts an unmodified program with Tarn as its malloc.\n"
    "  --control                 sample allocations, and answer tarn top and the like\n"
    "  --stats                   print a summary of the heap at exit\n"
    "  --debug                   check for heap misuse and leaks\n"
    "  --suppressions FILE       the same, and hide the leaks that FILE names\n"
    "  --profile FILE            sample allocations, and write snapshots at the peak and at exit\n"
    "  --profile-signal SIGNAL   also write FILE.1, FILE.2... on this signal, such as USR2\n"
    "  --profile-every SECONDS   also write them at this interval\n"
    "  --profile-sample SIZE     allocate this much between samples (default 64K,\n"
    "                            or 4M with --control alone)\n"
    "  --profile-keep COUNT      how many snapshots and earlier runs to keep (default 64)\n"
    "  --options NAME=VALUE,...  add to TARN_OPTIONS\n"
    "\n"
    "tarn report says what holds the memory in a snapshot and, given several, what grew.\n"
    "  --html PAGE               also write a self-contained web page\n"
    "  --pprof OUT               also write a heap profile for pprof\n"
    "  --json                    print the findings as JSON\n"
    "  --top COUNT               rows to print in each table (default 20)\n"
    "  --at peak|last            the snapshot to describe\n"
    "  --pid PID                 the process to describe\n"
    "  --sysroot FOLDER          where the process's / is, as for a container\n"
    "  --debug-dir FOLDER        where debug files or unstripped binaries are\n"
    "\n"
    "These ask a running process that was started with --control:\n"
    "  top                       show its memory, and the source lines that hold it and that grow\n"
    "    --every SECONDS         the least time between two looks (default 1)\n"
    "    --top, --debug-dir      as for report\n"
    "  snapshot                  save a snapshot for tarn report, or with - print it\n"
    "  metrics                   print its counters for Prometheus\n"
    "  trim                      have it give its free memory back\n"
    "  set                       change limit, retain, huge_pages, purger, profile_sample\n"
    "                            or control\n";

int next_option(int count, char **arguments, const struct option *options, bool stop_at_operand) {
    optarg = NULL;
    int option = getopt_long(count, arguments, stop_at_operand ? "+:h" : ":h", options, NULL);
    if (option == 'h') {
        fputs(usage, stdout);
        exit(0);
    }
    const char *last = arguments[optind - 1];
    if (option == '?' && optopt && !text_starts_with(last, "--"))
        fail("unknown option -%c; see tarn --help", optopt);
    if (option == '?') fail("unknown option %s; see tarn --help", last);
    if (option == ':') fail("%s needs a value", last);
    if (optarg == last && text_starts_with(last, "--"))
        fail("%s needs a value before %s", arguments[optind - 2], last);
    return option;
}

int positive_value(const char *flag) {
    int value = parse_positive(optarg);
    if (!value) fail("%s: '%s' is not a whole number above 0", flag, optarg);
    return value;
}

const char *folder_value(const char *flag) {
    char *folder = realpath(text_format("%s/.", optarg), NULL);
    if (!folder || !*optarg) fail("%s: '%s' is not a folder", flag, optarg);
    return folder;
}

int main(int count, char **arguments) {
    setlocale(LC_CTYPE, "C.UTF-8");
    elf_version(EV_CURRENT);
    if (count < 2) {
        fputs(usage, stderr);
        return 2;
    }
    const char *name = arguments[1];
    if (!strcmp(name, "run")) return run_command(count - 1, arguments + 1);
    if (!strcmp(name, "report")) return report_command(count - 1, arguments + 1);
    if (!strcmp(name, "top")) return top_command(count - 1, arguments + 1);
    if (!strcmp(name, "snapshot")) return snapshot_command(count - 1, arguments + 1);
    if (!strcmp(name, "metrics")) return metrics_command(count - 1, arguments + 1);
    if (!strcmp(name, "trim")) return trim_command(count - 1, arguments + 1);
    if (!strcmp(name, "set")) return set_command(count - 1, arguments + 1);
    if (!strcmp(name, "--version")) return puts("tarn " TARN_CLI_VERSION) < 0;
    if (!strcmp(name, "--help") || !strcmp(name, "-h") || !strcmp(name, "help"))
        return fputs(usage, stdout) < 0;
    failure_status = 2;
    fail("unknown command %s; the commands are run, report, top, snapshot, metrics, trim and set",
         name);
}
