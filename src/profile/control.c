/* The control socket's server, which runs in the background thread.
 *
 * No client can do harm by its manners. Nothing here blocks; there is a fixed number of clients,
 * of which the slowest makes way for a newcomer; their texts lie in mappings outside the heap; and
 * after a request that holds other threads up, the next such waits nine times as long. */
#include "base/bits.h"
#include "os/socket.h"
#include "profile/requests.h"
#include "runtime/hooks.h"
#include "runtime/options.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { MOST_CLIENTS = 8, PATIENCE_MILLISECONDS = 10000, REST_FACTOR = 9 };
/* A request that seems to have taken longer was stopped on the way, as by a debugger. */
enum { LONGEST_WORK_MILLISECONDS = 3000 };
_Static_assert(MOST_CLIENTS < (int)OS_SOCKET_MOST_WISHES, "one wait takes all, and the listener");

enum stage { ABSENT, ASKING, WAITING, RECEIVING };

struct client {
    enum stage stage;
    struct os_socket socket;
    uint32_t active_at; /* when it came, or last took part of its answer */
    struct text text;   /* the request, and then the answer */
    char head[32];      /* of the answer */
    size_t sent;
};

/* It keeps fork from copying a client that is half changed. No other lock is taken under it. */
static struct lock lock;
static struct os_socket listener;
static struct client clients[MOST_CLIENTS];
static uint32_t rest_began, rest_length;

static void dismiss(struct client *client) {
    os_socket_close(&client->socket);
    text_release(&client->text);
    *client = (struct client){0};
}

static void close_all(void) {
    os_socket_close(&listener);
    for (struct client *client = clients; client < clients + MOST_CLIENTS; client++) {
        if (client->stage != ABSENT) dismiss(client);
    }
}

int control_listen(void) {
    lock_acquire(&lock);
    int error = os_socket_is_open(&listener) ? 0 : os_socket_listen(&listener);
    lock_release(&lock);
    return error;
}

void control_close(void) {
    lock_acquire(&lock);
    close_all();
    lock_release(&lock);
}

/* One client */

static size_t write_head(char head[32], bool done, size_t length) {
    return (size_t)snprintf(head, 32, "%s %zu\n", done ? "ok" : "error", length);
}

/* So short an answer fits in any socket's buffer. */
static void turn_away(struct os_socket *socket, const char *cause) {
    char head[32];
    os_socket_send(socket, head, write_head(head, false, strlen(cause)));
    os_socket_send(socket, cause, strlen(cause));
    os_socket_close(socket);
}

static void refuse(struct client *client, const char *cause) {
    turn_away(&client->socket, cause);
    dismiss(client);
}

static void receive_request(struct client *client) {
    char piece[4 * KIB];
    ptrdiff_t size;
    while ((size = os_socket_receive(&client->socket, piece, sizeof piece)) > 0) {
        text_add_bytes(&client->text, piece, (size_t)size);
        if (client->text.failed || client->text.length > LONGEST_REQUEST) {
            refuse(client,
                   client->text.failed ? "out of memory" : "the request is longer than 17 KiB");
            return;
        }
    }
    if (size == 0) client->stage = WAITING;
    if (size == OS_SOCKET_BROKEN) dismiss(client);
}

static void send_answer(struct client *client, uint32_t now) {
    size_t head = strlen(client->head), whole = head + client->text.length;
    while (client->sent < whole) {
        bool in_head = client->sent < head;
        ptrdiff_t size = os_socket_send(&client->socket,
                                        in_head ? client->head + client->sent
                                                : client->text.bytes + (client->sent - head),
                                        (in_head ? head : whole) - client->sent);
        if (size == OS_SOCKET_NOT_READY) return;
        if (size <= 0) break;
        client->sent += (size_t)size;
        client->active_at = now;
    }
    dismiss(client);
}

/* All clients */

/* One that has made its request makes way only if all have. */
static struct client *place_for_newcomer(uint32_t now) {
    struct client *found = clients;
    for (struct client *client = clients; client < clients + MOST_CLIENTS; client++) {
        if (client->stage == ABSENT) return client;
        bool asking = client->stage == ASKING;
        if (asking != (found->stage == ASKING) ? asking
                                               : now - client->active_at > now - found->active_at)
            found = client;
    }
    if (found->stage != RECEIVING) turn_away(&found->socket, "too many clients at once");
    dismiss(found);
    return found;
}

/* Returns false if the listener has a client that cannot be accepted, as for lack of descriptors.
 */
static bool admit_one(uint32_t now) {
    struct os_socket socket;
    int error = os_socket_accept(&listener, &socket);
    if (error) return error == EAGAIN;
    if (os_socket_is_trusted(&socket))
        *place_for_newcomer(now) =
            (struct client){.stage = ASKING, .socket = socket, .active_at = now};
    else
        turn_away(&socket, "only the process's own user and root are answered");
    return true;
}

static uint32_t rest_left(uint32_t now) {
    if (now - rest_began >= rest_length) rest_length = 0;
    return rest_length ? rest_length - (now - rest_began) : 0;
}

/* The one that has waited longest, of those that may be answered now. */
static struct client *next_to_answer(uint32_t now) {
    struct client *found = NULL;
    for (struct client *client = clients; client < clients + MOST_CLIENTS; client++) {
        if (client->stage == WAITING && !(rest_left(now) && request_is_costly(&client->text)) &&
            (!found || now - client->active_at > now - found->active_at))
            found = client;
    }
    return found;
}

/* The lock is let go meanwhile, and control_close may then dismiss the client. The clock is coarse,
 * so a request counts for one millisecond more than it shows. */
static void answer(struct client *client) {
    struct text request = client->text, reply = {0};
    client->text = (struct text){0};
    lock_release(&lock);
    uint32_t began = os_milliseconds();
    bool done = request_answer(&request, &reply);
    uint32_t now = os_milliseconds();
    lock_acquire(&lock);
    if (request_is_costly(&request)) {
        rest_began = now;
        rest_length = REST_FACTOR * (uint32_t)min_size(now - began + 1, LONGEST_WORK_MILLISECONDS);
    }
    text_release(&request);

    client->text = reply;
    if (client->stage == ABSENT || reply.failed) {
        refuse(client, "out of memory");
        return;
    }
    client->stage = RECEIVING;
    client->active_at = now;
    write_head(client->head, done, reply.length);
    send_answer(client, now);
}

bool control_serve(unsigned milliseconds) {
    if (!options.control) return false;
    struct os_socket_wish wishes[OS_SOCKET_MOST_WISHES];
    size_t count = 0;
    uint32_t now = os_milliseconds();
    lock_acquire(&lock);
    if (admit_one(now)) wishes[count++] = (struct os_socket_wish){listener.descriptor, false};
    for (struct client *client = clients; client < clients + MOST_CLIENTS; client++) {
        if (client->stage == ASKING) receive_request(client);
        if (client->stage == RECEIVING) send_answer(client, now);
        if ((client->stage == ASKING || client->stage == RECEIVING) &&
            now - client->active_at > PATIENCE_MILLISECONDS)
            dismiss(client);
    }
    struct client *next = next_to_answer(now);
    if (next) answer(next);
    for (struct client *client = clients; client < clients + MOST_CLIENTS; client++) {
        if (client->stage == WAITING && rest_left(now) < milliseconds)
            milliseconds = rest_left(now);
        if (client->stage == ASKING || client->stage == RECEIVING)
            wishes[count++] =
                (struct os_socket_wish){client->socket.descriptor, client->stage == RECEIVING};
    }
    lock_release(&lock);
    if (!next) os_sockets_wait(wishes, count, milliseconds);
    return true;
}

/* Fork */

static THREAD_LOCAL bool locked_for_fork;

/* A lone thread takes no lock, so that it can fork from a signal handler. */
static void before_fork(void) {
    locked_for_fork = !os_single_threaded();
    if (locked_for_fork) lock_acquire(&lock);
}

static void after_fork(void) {
    if (locked_for_fork) lock_release(&lock);
}

static void after_fork_in_child(void) {
    int saved = errno;
    close_all();
    after_fork();
    errno = saved;
}

void control_watch_forks(void) { os_on_fork(before_fork, after_fork, after_fork_in_child); }
