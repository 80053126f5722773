/* Unix sockets in the abstract namespace, which leave nothing behind in any file system. */
#include "os/socket.h"

#include "os/linux/proc.h"
#include "os/process.h"
#include "os/report.h"
#include "os/snapshot.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

/* Far above the numbers that programs count on, and the last that they would reuse. */
enum { LOWEST_DESCRIPTOR = 251, BACKLOG = 64 };

bool os_socket_is_open(const struct os_socket *socket) {
    struct stat status;
    return socket->inode && fstat(socket->descriptor, &status) == 0 &&
           status.st_dev == socket->device && status.st_ino == socket->inode;
}

void os_socket_close(struct os_socket *socket) {
    if (os_socket_is_open(socket)) system_call(SYS_close, socket->descriptor);
    *socket = (struct os_socket){0};
}

/* Takes the result of a call that makes a socket. */
static int adopt(struct os_socket *socket, long descriptor) {
    struct stat status;
    if (descriptor < 0) return (int)-descriptor;
    if (fstat((int)descriptor, &status) != 0 || !S_ISSOCK(status.st_mode)) return EBADF;
    *socket = (struct os_socket){(int)descriptor, status.st_dev, status.st_ino};
    long high = system_call(SYS_fcntl, descriptor, F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR);
    if (high < 0) high = system_call(SYS_fcntl, descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (high < 0) return 0;
    os_socket_close(socket);
    *socket = (struct os_socket){(int)high, status.st_dev, status.st_ino};
    return 0;
}

/* Anyone may bind any name, and containers that share a network repeat pids. So the name ends with
 * the time, which nobody can take in advance, and a client asks the kernel who has answered. */
int os_socket_listen(struct os_socket *listener) {
    if (getauxval(AT_SECURE)) return EPERM;
    int error = adopt(
        listener, system_call(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (error) return error;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "tarn/%lu/%" PRIx64,
                          os_process_id(), os_wall_microseconds());
    error = (int)-system_call(SYS_bind, listener->descriptor, &address,
                              offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    if (!error) error = (int)-system_call(SYS_listen, listener->descriptor, BACKLOG);
    if (error) os_socket_close(listener);
    return error;
}

int os_socket_accept(const struct os_socket *listener, struct os_socket *client) {
    if (!os_socket_is_open(listener)) return EBADF;
    return adopt(client, system_call(SYS_accept4, listener->descriptor, NULL, NULL,
                                     SOCK_NONBLOCK | SOCK_CLOEXEC));
}

/* In a user namespace, the kernel shows all users that it does not map as one, usually nobody. */
static bool may_be_a_stranger(uid_t user) {
    enum { USUAL_OVERFLOW = 65534 };
    char text[128];
    bool known = read_text("/proc/sys/kernel/overflowuid", text, sizeof text);
    if (user != (known ? strtoul(text, NULL, 10) : USUAL_OVERFLOW)) return false;
    read_text("/proc/thread-self/uid_map", text, sizeof text);
    return !strstr(text, " 4294967295\n");
}

/* A server that has taken on a user's id for a while is not that user's own. */
bool os_socket_is_trusted(const struct os_socket *client) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    uid_t real, effective, saved;
    if (system_call(SYS_getsockopt, client->descriptor, SOL_SOCKET, SO_PEERCRED, &peer, &size) ||
        getresuid(&real, &effective, &saved) != 0)
        return false;
    bool own = peer.uid == real && peer.uid == effective && peer.uid == saved;
    return (own || peer.uid == 0) && !may_be_a_stranger(peer.uid);
}

static ptrdiff_t transfer(long call, const struct os_socket *socket, const char *bytes, size_t size,
                          int flags) {
    if (!os_socket_is_open(socket)) return OS_SOCKET_BROKEN;
    long result = system_call(call, socket->descriptor, bytes, size, flags | MSG_DONTWAIT);
    if (result == -EAGAIN || result == -EINTR) return OS_SOCKET_NOT_READY;
    return result < 0 ? OS_SOCKET_BROKEN : result;
}

ptrdiff_t os_socket_receive(const struct os_socket *socket, char *bytes, size_t size) {
    return transfer(SYS_recvfrom, socket, bytes, size, 0);
}

ptrdiff_t os_socket_send(const struct os_socket *socket, const char *bytes, size_t size) {
    return transfer(SYS_sendto, socket, bytes, size, MSG_NOSIGNAL);
}

/* Polling is refused under a lower limit on descriptors than `count`, and must not then spin. */
void os_sockets_wait(const struct os_socket_wish *wishes, size_t count, unsigned milliseconds) {
    struct pollfd polled[OS_SOCKET_MOST_WISHES];
    long timeout[] = {(long)(milliseconds / 1000), (long)(milliseconds % 1000 * 1000000)};
    for (size_t i = 0; i < count; i++)
        polled[i] = (struct pollfd){wishes[i].descriptor, wishes[i].to_send ? POLLOUT : POLLIN, 0};
    long result = system_call(SYS_ppoll, polled, count, timeout);
    if (result < 0 && result != -EINTR) os_sleep(milliseconds);
}
