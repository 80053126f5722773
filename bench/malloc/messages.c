/* Workloads in which a block is freed by another thread than the one that allocated it. */
#include "workloads.h"

#include <sched.h>
#include <stdatomic.h>

enum { RING = 8192, BURST = 256, MESSAGES = 20000 * 1024 };
static uint64_t *ring[RING];
static _Alignas(128) atomic_size_t sent;
static _Alignas(128) atomic_size_t received;

static void *produce(void *unused) {
    uint64_t state = 1;
    for (size_t i = 0; i < MESSAGES; atomic_store(&sent, i)) {
        while (i + BURST > atomic_load(&received) + RING) sched_yield();
        for (size_t end = i + BURST; i < end; i++)
            *(ring[i % RING] = must(malloc(32 + below(&state, 96)))) = i;
    }
    return unused;
}

/* One thread allocates messages; another reads and frees them. */
uint64_t pipeline(void) {
    pthread_t producer = start_thread(produce, NULL);
    uint64_t sum = 0;
    for (size_t i = 0; i < MESSAGES; atomic_store(&received, i)) {
        while (atomic_load(&sent) == i) sched_yield();
        for (size_t end = i + BURST; i < end; i++) {
            sum += *ring[i % RING];
            free(ring[i % RING]);
        }
    }
    pthread_join(producer, NULL);
    return sum;
}

enum { PEERS = 8, MAILBOXES = 64, PARCEL = 32, PARCELS = 10000 };

typedef struct {
    uint64_t *messages[PARCEL];
} parcel;

static _Atomic(parcel *) mailboxes[MAILBOXES];

static uint64_t open_parcel(parcel *taken) {
    uint64_t sum = 0;
    for (size_t i = 0; taken && i < PARCEL; i++) {
        sum += *taken->messages[i];
        free(taken->messages[i]);
    }
    free(taken);
    return sum;
}

/* Messages travel in parcels, so that the mailboxes cost little beside the allocator. */
static uint64_t swap_parcels(size_t index) {
    uint64_t state = index + 1, sum = 0;
    for (size_t step = 0; step < PARCELS; step++) {
        parcel *mine = must(malloc(sizeof *mine));
        for (size_t i = 0; i < PARCEL; i++) {
            size_t size = i % 2 ? 8 + below(&state, 16 * KIB - 8) : spread_size(&state, 8, 11);
            *(mine->messages[i] = must(malloc(size))) = size;
        }
        sum += open_parcel(atomic_exchange(&mailboxes[below(&state, MAILBOXES)], mine));
    }
    return sum;
}

/* Messages of 8 bytes to 16 KiB pass from every thread to every other. */
uint64_t exchange(void) {
    uint64_t sum = run_workers(PEERS, swap_parcels);
    for (size_t i = 0; i < MAILBOXES; i++) sum += open_parcel(mailboxes[i]);
    return sum;
}
