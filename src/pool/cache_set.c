/* A pool core's locks, and the opening and closing of its cache sets. */
#include "pool/core.h"

#include "malloc/thread.h"
#include "meta/metadata.h"
#include "pool/growth.h"

/* Returns NULL if there is no memory for it. */
static struct cache_set *add_cache_set(struct pool_core *core) {
    struct cache_set *set = metadata_allocate(cache_set_bytes(core->class_count), self.shard);
    if (!set) return NULL;
    for (size_t index = 0; index < core->class_count; index++)
        local_cache_configure(&set->caches[index], NULL, core->slabs[index].stride, true);
    set->lock.next = core->common->lock.next;
    core->common->lock.next = &set->lock;
    store_relaxed(&core->by_thread[thread_index], set);
    return set;
}

static NOINLINE struct cache_set *open_and_lock_cache_set(struct pool_core *core) {
    lock_acquire(&core->sets_lock);
    lock_acquire(&core->lock);
    struct cache_set *set = load_relaxed(&core->by_thread[thread_index]);
    if (!set) set = add_cache_set(core);
    if (set) asymmetric_open(&set->lock);
    lock_release(&core->sets_lock);
    return set ? set : core->common;
}

struct cache_set *core_lock_cache_set(struct pool_core *core) {
    if (core->by_thread && !thread_index) {
        thread_shard();
        thread_index_take();
    }
    if (!core->by_thread || !thread_index) {
        core_lock(core);
        return core->common;
    }
    struct cache_set *set = load_relaxed(&core->by_thread[thread_index]);
    if (!set || !load_relaxed(&set->lock.open)) return open_and_lock_cache_set(core);
    lock_acquire(&core->lock);
    return set;
}

static void close_cache_sets(struct pool_core *core) {
    if (core->by_thread)
        asymmetric_close_all(core->common->lock.next, (struct asymmetric_lock *)load_relaxed(
                                                          &core->by_thread[thread_index]));
}

void core_lock_all(struct pool_core *core) {
    if (!core->shared) return;
    lock_acquire(&core->sets_lock);
    lock_acquire(&core->lock);
    close_cache_sets(core);
    lock_release(&core->sets_lock);
}

void core_unlock(struct pool_core *core) {
    struct list retired = core->account.retired;
    core->account.retired = (struct list){0};
    if (core->shared) lock_release(&core->lock);
    growth_release_spans(&retired);
}

/* A fork must find no local cache half changed. Whether `action` takes the two locks or releases
 * them, one is held in between, and that keeps everyone else from opening or closing a cache set.
 */
void core_each_lock(struct owner *owner, void (*action)(struct lock *)) {
    struct pool_core *core = (struct pool_core *)owner;
    action(&core->sets_lock);
    close_cache_sets(core);
    action(&core->lock);
}
