#include "target.h"
#include "support.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static FILE *open_in(const char *folder, const char *name) {
    char *path = text_format("%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    free(path);
    return file;
}

/* Returns false if the thread has ended. */
static bool read_thread(target *thread) {
    FILE *file = open_in(thread->folder, "status");
    if (!file) return false;
    bool lives = false;
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, file) > 0;) {
        const char *first = strchr(line, '\t'), *last = strrchr(line, '\t');
        if (!first) continue;
        thread->has_tarn_thread |= !strcmp(line, "Name:\ttarn\n");
        if (text_starts_with(line, "State:")) lives = !strchr("ZX", first[1]);
        if (text_starts_with(line, "Uid:")) thread->user = (uid_t)strtoul(first, NULL, 10);
        if (text_starts_with(line, "Tgid:"))
            thread->pid = thread->own_pid = (pid_t)strtol(first, NULL, 10);
        if (text_starts_with(line, "NStgid:")) thread->own_pid = (pid_t)strtol(last, NULL, 10);
    }
    free(line);
    fclose(file);
    return lives;
}

/* The main thread may have ended, or have moved to other namespaces. */
bool target_find(pid_t pid, target *found) {
    char tasks[32];
    snprintf(tasks, sizeof tasks, "/proc/%d/task", pid);
    *found = (target){0};
    DIR *folder = opendir(tasks);
    if (!folder) return false;
    for (struct dirent *entry; !found->has_tarn_thread && (entry = readdir(folder));) {
        target thread = {0};
        int id = parse_positive(entry->d_name);
        snprintf(thread.folder, sizeof thread.folder, "%s/%d", tasks, id);
        if (id && read_thread(&thread) && (!found->pid || thread.has_tarn_thread)) *found = thread;
    }
    closedir(folder);
    return found->pid;
}

/* Namespaces */

/* Also true where that cannot be known, as of another user's process. */
static bool shares(const target *process, const char *name) {
    char *theirs = text_format("%s/%s", process->folder, name);
    char *ours = text_format("/proc/self/%s", name);
    struct stat a, b;
    bool same =
        stat(theirs, &a) || stat(ours, &b) || (a.st_dev == b.st_dev && a.st_ino == b.st_ino);
    free(theirs);
    free(ours);
    return same;
}

char *target_root(const target *process) {
    return shares(process, "ns/mnt") ? NULL : text_format("%s/root", process->folder);
}

static bool enter(const target *process, const char *name) {
    if (shares(process, name)) return true;
    FILE *file = open_in(process->folder, name);
    return file && setns(fileno(file), 0) == 0;
}

/* The socket's name is in the process's network namespace, which a user other than root can enter
 * only by way of its user namespace. There our root may be a stranger, so it takes the process's
 * user. None of this can be undone. */
static bool go_beside(const target *process) {
    bool is_root = geteuid() == 0;
    if (!is_root && shares(process, "ns/net")) return true;
    if (!is_root && !enter(process, "ns/user")) return false;
    if (!enter(process, "ns/net")) return false;
    return !is_root || shares(process, "ns/user") || seteuid(process->user) == 0;
}

/* Connects a socket that a child has made beside the process, and which therefore finds names
 * there. The child sends it back, or an error number. */
static int connect_beside(const target *process, const struct sockaddr_un *address,
                          socklen_t size) {
    int pair[2], error = 0, made = -1;
    _Alignas(struct cmsghdr) char room[CMSG_SPACE(sizeof made)] = {0};
    struct iovec payload = {&error, sizeof error};
    struct msghdr message = {
        .msg_iov = &payload, .msg_iovlen = 1, .msg_control = room, .msg_controllen = sizeof room};
    struct cmsghdr *attached = CMSG_FIRSTHDR(&message);
    pid_t child = socketpair(AF_UNIX, SOCK_STREAM, 0, pair) ? -1 : fork();
    if (child < 0) fail("cannot start a helper process: %s", strerror(errno));
    if (child == 0) {
        if (go_beside(process) && (made = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0)) >= 0) {
            if (connect(made, (const struct sockaddr *)address, size)) _exit(0);
            *attached = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof made),
                                         .cmsg_level = SOL_SOCKET,
                                         .cmsg_type = SCM_RIGHTS};
            memcpy(CMSG_DATA(attached), &made, sizeof made);
        } else {
            error = errno;
            message.msg_controllen = 0;
        }
        _exit(sendmsg(pair[1], &message, 0) < 0);
    }
    close(pair[1]);
    if (recvmsg(pair[0], &message, MSG_CMSG_CLOEXEC) > 0 && CMSG_FIRSTHDR(&message))
        memcpy(&made, CMSG_DATA(attached), sizeof made);
    close(pair[0]);
    waitpid(child, NULL, 0);
    if (error)
        fail("cannot enter the namespaces of process %d: %s; run this as root, or inside its "
             "container",
             process->pid, strerror(error));
    return made;
}

/* Connecting */

static int connect_to_name(const target *process, const char *name) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strcspn(name, "\n");
    if (length >= sizeof address.sun_path) return -1;
    memcpy(address.sun_path + 1, name, length);
    int made = connect_beside(process, &address,
                              (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length));
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (made < 0 ||
        (getsockopt(made, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == process->pid))
        return made;
    close(made);
    return -1;
}

/* Others may have names of the same form: containers that share a network, or an impostor. */
int target_connect(const target *process) {
    FILE *sockets = open_in(process->folder, "net/unix");
    if (!sockets) return -1;
    char *line = NULL, *start = text_format(" @tarn/%d/", process->own_pid);
    int found = -1;
    for (size_t room = 0; found < 0 && getline(&line, &room, sockets) > 0;) {
        const char *name = strstr(line, start);
        if (name) found = connect_to_name(process, name + strlen(" @"));
    }
    free(line);
    free(start);
    fclose(sockets);
    return found;
}
