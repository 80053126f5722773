/* A child forked while other threads allocate can allocate every size, free blocks
   those threads made and start a thread, without hanging. */
#include "case.h"

#include <stdatomic.h>

enum { WORKERS = 3, SLOTS = 64, FORKS = 150 };
static _Atomic(void *) slots[SLOTS];
static atomic_int stop;

static void *brief(void *arg) {
    for (size_t size = 8; size <= (4u << 20); size *= 2) free(malloc(size));
    return arg;
}

static void *churn(void *arg) {
    unsigned seed = (unsigned)(uintptr_t)arg;
    for (unsigned i = 0; !stop; i++) {
        void *p = malloc((size_t)16 << next_random(&seed) % 17);
        free(atomic_exchange(&slots[next_random(&seed) % SLOTS], p));
        pthread_t t;
        if (i % 2048 == 0 && pthread_create(&t, NULL, brief, NULL) == 0) pthread_join(t, NULL);
    }
    return NULL;
}

int main(void) {
    pthread_t workers[WORKERS];
    int done = 0, status = 0;
    watchdog(4);
    double start = seconds();
    for (uintptr_t i = 0; i < WORKERS; i++)
        pthread_create(&workers[i], NULL, churn, (void *)(i + 1));
    for (; done < FORKS && status == 0; done++) {
        if (seconds() - start > 1.5) break;
        pid_t child = fork();
        if (child < 0) return 2;
        if (child == 0) {
            pthread_t t;
            alarm(1);
            brief(NULL);
            for (int i = 0; i < SLOTS; i++) free(slots[i]);
            if (pthread_create(&t, NULL, brief, NULL)) _exit(1);
            pthread_join(t, NULL);
            _exit(0);
        }
        waitpid(child, &status, 0);
    }
    stop = 1;
    for (int i = 0; i < WORKERS; i++) pthread_join(workers[i], NULL);
    printf(status ? "child %d hung or crashed\n" : "%d forks clean\n", done);
    return status != 0;
}
