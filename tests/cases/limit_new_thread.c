/* A thread whose first call finds the address space used up, so that no cache can be made for it,
   can still free, is refused cleanly, and allocates once there is room again. */
#include "exhaust.h"

static sem_t full;
static void **list;

static void *latecomer(void *argument) {
    sem_wait(&full);
    errno = 0;
    CHECK(malloc(64 * MIB) == NULL && errno == ENOMEM);
    for (void **next; list; list = next) next = *list, free(list);
    use_sizes_up_to(16 * MIB);
    return argument;
}

int main(int argc, char **argv) {
    if (argc == 1) restart_limited(argv, RLIMIT_AS, 128 * MIB);
    watchdog(PATIENCE);
    sem_init(&full, 0, 0);
    pthread_t thread = start_thread(latecomer, NULL);
    for (size_t size = MIB; size >= 16; size /= 4)
        for (void **block; (block = malloc(size)); list = block) *block = list;
    while (mmap(NULL, os_page(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) {
    }
    sem_post(&full);
    pthread_join(thread, NULL);
    return verdict();
}
