/* `tarn metrics`, `snapshot`, `trim` and `set`: one request each to a running process. */
#include "client.h"
#include "command.h"
#include "report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Leaves `optind` at the operand after the pid. `rest` names what must follow, or is null. */
static target parse_target(int count, char **arguments, const char *rest, int most) {
    static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
    failure_status = 2;
    next_option(count, arguments, options, true);
    int after = count - optind - 1;
    if (after > most || (rest && after < 1))
        fail("usage: tarn %s PID%s%s", arguments[0], rest ? " " : "", rest ? rest : "");
    return client_target(arguments[0], arguments[optind++]);
}

static answer ask(const target *process, const char *request) {
    answer got = client_ask(process, request);
    if (!got.bytes) fail("process %d has ended", process->pid);
    return got;
}

static int finish(void) {
    if (fflush(stdout) || ferror(stdout)) fail("cannot write the answer: %s", strerror(errno));
    return 0;
}

int metrics_command(int count, char **arguments) {
    target process = parse_target(count, arguments, NULL, 0);
    answer got = ask(&process, "metrics");
    fwrite(got.bytes, 1, got.size, stdout);
    return finish();
}

int snapshot_command(int count, char **arguments) {
    target process = parse_target(count, arguments, "FILE", 1);
    const char *file = arguments[optind];
    answer got = ask(&process, "snapshot");
    if (!strcmp(file, "-"))
        fwrite(got.bytes, 1, got.size, stdout);
    else
        output_write_bytes(file, got.bytes, got.size);
    const char *root = target_root(&process);
    if (root)
        fprintf(stderr, "tarn: for source lines, give tarn report --sysroot %s while it runs\n",
                root);
    return finish();
}

int trim_command(int count, char **arguments) {
    target process = parse_target(count, arguments, NULL, 0);
    char *next = ask(&process, "trim").bytes;
    double returned = strtod(next, &next), before = strtod(next, &next), after = strtod(next, NULL);
    printf("Process %d gave back %s.", process.pid, size_show(returned).text);
    if (before > 0)
        printf(" Its RSS went from %s to %s.", size_show(before).text, size_show(after).text);
    putchar('\n');
    return finish();
}

int set_command(int count, char **arguments) {
    target process = parse_target(count, arguments, "NAME=VALUE...", count);
    char *request = text_format("set");
    while (optind < count) request = text_format("%s %s", request, arguments[optind++]);
    ask(&process, request);
    return 0;
}
