/* Local sockets, which never block. The program may close their descriptors and reuse the numbers,
 * so each call first makes sure that the number still is that socket. Nothing here allocates. */
#ifndef TARN_OS_SOCKET_H
#define TARN_OS_SOCKET_H

#include "base/compiler.h"

/* All zeroes is closed. */
struct os_socket {
    int descriptor;
    uint64_t device, inode;
};

bool os_socket_is_open(const struct os_socket *socket);
void os_socket_close(struct os_socket *socket);

/* Listens under the name that docs/control.md gives. Returns 0 or an error number: EPERM in a
 * program that has gained privileges, as by setuid, and ENOSYS where there are no such sockets. */
int os_socket_listen(struct os_socket *listener);

/* Returns 0 or an error number: EAGAIN if nobody waits. */
int os_socket_accept(const struct os_socket *listener, struct os_socket *client);

/* Whether the kernel vouches that the other end is root, or this process's own user. */
bool os_socket_is_trusted(const struct os_socket *client);

/* These return how many bytes have passed, or one of the two values. 0 is the end of input. */
enum { OS_SOCKET_NOT_READY = -1, OS_SOCKET_BROKEN = -2 };
ptrdiff_t os_socket_receive(const struct os_socket *socket, char *bytes, size_t size);
ptrdiff_t os_socket_send(const struct os_socket *socket, const char *bytes, size_t size);

struct os_socket_wish {
    int descriptor;
    bool to_send; /* or else to receive or accept */
};
enum { OS_SOCKET_MOST_WISHES = 16 };

/* Sleeps until a wish can be met, a signal comes or the time is up. */
void os_sockets_wait(const struct os_socket_wish *wishes, size_t count, unsigned milliseconds);

#endif
