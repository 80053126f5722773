/* A depot's locks, and the opening and closing of its lanes. */
#include "pool/depot.h"

#include "malloc/thread.h"
#include "meta/metadata.h"
#include "pool/growth.h"

/* Returns NULL if there is no memory for it. */
static struct lane *add_lane(struct depot *depot) {
    struct lane *lane = metadata_allocate(lane_bytes(depot->store_count), self.shard);
    if (!lane) return NULL;
    for (size_t index = 0; index < depot->store_count; index++)
        front_configure(&lane->fronts[index], NULL, depot->stores[index].stride, true);
    lane->door.next = depot->common->door.next;
    depot->common->door.next = &lane->door;
    store_relaxed(&depot->seats[thread_index], lane);
    return lane;
}

static NOINLINE struct lane *open_and_lock_lane(struct depot *depot) {
    lock_acquire(&depot->gate);
    lock_acquire(&depot->lock);
    struct lane *lane = load_relaxed(&depot->seats[thread_index]);
    if (!lane) lane = add_lane(depot);
    if (lane) asymmetric_open(&lane->door);
    lock_release(&depot->gate);
    return lane ? lane : depot->common;
}

struct lane *depot_lock_lane(struct depot *depot) {
    if (depot->seats && !thread_index) {
        thread_shard();
        thread_index_take();
    }
    if (!depot->seats || !thread_index) {
        depot_lock(depot);
        return depot->common;
    }
    struct lane *lane = load_relaxed(&depot->seats[thread_index]);
    if (!lane || !load_relaxed(&lane->door.open)) return open_and_lock_lane(depot);
    lock_acquire(&depot->lock);
    return lane;
}

static void close_lanes(struct depot *depot) {
    if (depot->seats)
        asymmetric_close_all(depot->common->door.next,
                             (struct asymmetric_lock *)load_relaxed(&depot->seats[thread_index]));
}

void depot_lock_all(struct depot *depot) {
    if (!depot->shared) return;
    lock_acquire(&depot->gate);
    lock_acquire(&depot->lock);
    close_lanes(depot);
    lock_release(&depot->gate);
}

void depot_unlock(struct depot *depot) {
    struct list retired = depot->account.retired;
    depot->account.retired = (struct list){0};
    if (depot->shared) lock_release(&depot->lock);
    growth_release_spans(&retired);
}

/* A fork must find no front half changed. Whether `action` takes the two locks or releases them,
 * one is held in between, and that keeps everyone else from opening or closing a lane. */
void depot_each_lock(struct owner *owner, void (*action)(struct lock *)) {
    struct depot *depot = (struct depot *)owner;
    action(&depot->gate);
    close_lanes(depot);
    action(&depot->lock);
}
