/* There is no control socket on Windows. Since none ever listens, no client ever comes. */
#include "os/socket.h"

#include <errno.h>

int os_socket_listen(struct os_socket *listener) { return (void)listener, ENOSYS; }
bool os_socket_is_open(const struct os_socket *socket) { return (void)socket, false; }
bool os_socket_is_trusted(const struct os_socket *client) { return (void)client, false; }
void os_socket_close(struct os_socket *socket) { (void)socket; }

int os_socket_accept(const struct os_socket *listener, struct os_socket *client) {
    return (void)listener, (void)client, ENOSYS;
}

ptrdiff_t os_socket_receive(const struct os_socket *socket, char *bytes, size_t size) {
    return (void)socket, (void)bytes, (void)size, OS_SOCKET_BROKEN;
}

ptrdiff_t os_socket_send(const struct os_socket *socket, const char *bytes, size_t size) {
    return (void)socket, (void)bytes, (void)size, OS_SOCKET_BROKEN;
}

void os_sockets_wait(const struct os_socket_wish *wishes, size_t count, unsigned milliseconds) {
    (void)wishes, (void)count, (void)milliseconds;
}
