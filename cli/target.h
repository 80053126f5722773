/* A running process, as /proc shows it, and the way to its control socket. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    pid_t pid, own_pid; /* as this command sees it, and as the process does */
    uid_t user;
    bool has_tarn_thread;
    char folder[64]; /* in /proc, of Tarn's thread or else of any that lives */
} target;

/* Returns false if the process has ended, or never was. */
bool target_find(pid_t pid, target *found);

/* What stands for the process's "/" if that is not ours, as in a container; or null. */
char *target_root(const target *);

/* Returns a socket whose other end is that process, as the kernel vouches; or -1 if it does not
 * listen. Fails if its namespaces cannot be entered. */
int target_connect(const target *);
