#include "client.h"
#include "support.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

enum { LARGEST_ANSWER = 128 << 20, PATIENCE_SECONDS = 60 };

/* A process that has just started, or has closed its descriptors, listens a moment later. */
enum { RETRY_MICROSECONDS = 50000, ATTEMPTS = 10, ATTEMPTS_WITH_THREAD = 60 };

target client_target(const char *command, const char *text) {
    failure_status = 2;
    if (!text) fail("%s needs the id of a process; see tarn --help", command);
    pid_t pid = parse_positive(text);
    if (!pid) fail("%s: '%s' is not the id of a process", command, text);
    failure_status = 1;
    target process;
    if (!target_find(pid, &process)) fail("there is no process %d", pid);
    return process;
}

/* "ok SIZE" or "error SIZE" on a line, and then that many bytes. The process is not trusted. */
static answer read_answer(FILE *stream, pid_t pid) {
    char head[32], *end = NULL;
    answer got = {0};
    errno = 0;
    if (fgets(head, sizeof head, stream)) {
        bool done = text_starts_with(head, "ok ");
        if (done || text_starts_with(head, "error "))
            got.size = strtoul(strchr(head, ' '), &end, 10);
        if (!end || *end != '\n') fail("process %d answers in a way that is not understood", pid);
        if (got.size > LARGEST_ANSWER) fail("the answer of process %d is over 128 MiB", pid);
        got.bytes = allocate_zeroed(got.size + 1, 1);
        if (fread(got.bytes, 1, got.size, stream) == got.size) {
            if (!done) fail("process %d: %s", pid, got.bytes);
            return got;
        }
    }
    if (errno == EAGAIN)
        fail("process %d has not answered for %d seconds; it may be stopped", pid,
             PATIENCE_SECONDS);
    free(got.bytes);
    return (answer){0};
}

/* A refusal may come before the request has gone, so a failure to send is no reason not to read. */
static answer exchange(int socket, pid_t pid, const char *request) {
    struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    fcntl(socket, F_SETFL, 0);
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    if (send(socket, request, strlen(request), MSG_NOSIGNAL) == (ssize_t)strlen(request))
        shutdown(socket, SHUT_WR);
    FILE *stream = must(fdopen(socket, "r"));
    answer got = read_answer(stream, pid);
    fclose(stream);
    return got;
}

/* Each request may be repeated without harm. */
answer client_ask(const target *known, const char *request) {
    target process = *known;
    int socket = -1;
    for (int attempt = 0; attempt < (process.has_tarn_thread ? ATTEMPTS_WITH_THREAD : ATTEMPTS);
         attempt++) {
        if (attempt) usleep(RETRY_MICROSECONDS);
        if (!target_find(known->pid, &process)) return (answer){0};
        socket = target_connect(&process);
        answer got = socket < 0 ? (answer){0} : exchange(socket, process.pid, request);
        if (got.bytes) return got;
    }
    if (socket >= 0) fail("process %d hangs up without an answer", process.pid);
    if (geteuid() != 0 && geteuid() != process.user)
        fail("process %d is another user's: only its own user and root are answered", process.pid);
    fail("process %d does not listen. Start it with `tarn run --control -- PROGRAM` or, if it is "
         "linked with Tarn, with TARN_OPTIONS=control. A forked child listens once it has gone on "
         "allocating",
         process.pid);
}
