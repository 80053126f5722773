/* A pool core's locks, and the opening and closing of its cache sets. */
#include "pool/core.h"

#include "malloc/thread.h"
#include "meta/metadata.h"
#include "pool/growth.h"

/* Returns NULL if there is no memory for it. */
static struct cache_set *create_cache_set(const struct pool_core *core) {
    struct cache_set *set = metadata_allocate(cache_set_bytes(core->class_count), self.shard);
    for (size_t index = 0; set && index < core->class_count; index++)
        local_cache_configure(&set->caches[index], NULL, core->slabs[index].stride, true);
    return set;
}

/* The holder of `sets_lock` may be in a system call. Sooner than wait for that, a thread makes do
 * with the common set. */
static NOINLINE struct cache_set *open_and_lock_cache_set(struct pool_core *core,
                                                          struct cache_set *set) {
    bool may_open = lock_try(&core->sets_lock), is_new = !set;
    if (may_open && is_new) set = create_cache_set(core);
    core_lock(core);
    if (!may_open) return core->common;
    if (set && is_new) {
        set->lock.next = core->common->lock.next;
        core->common->lock.next = &set->lock;
        store_relaxed(&core->by_thread[thread_index], set);
    }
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
    if (!set || !load_relaxed(&set->lock.open)) return open_and_lock_cache_set(core, set);
    core_lock(core);
    return set;
}

static void close_cache_sets(struct pool_core *core) {
    if (core->by_thread)
        asymmetric_close_all(core->common->lock.next, (struct asymmetric_lock *)load_relaxed(
                                                          &core->by_thread[thread_index]));
}

void core_close(struct pool_core *core) {
    if (!core->shared) return;
    lock_acquire(&core->sets_lock);
    close_cache_sets(core);
}

void core_reopen(struct pool_core *core) {
    if (core->shared) lock_release(&core->sets_lock);
}

void core_lock_all(struct pool_core *core) {
    core_close(core);
    core_lock(core);
    core_reopen(core);
}

ALWAYS_INLINE void unlock(struct pool_core *core) {
    if (!core->shared) return;
    if (TARN_CHECKED) os_hot_locks_held--;
    lock_release(&core->lock);
}

static NOINLINE void unlock_and_release(struct pool_core *core) {
    struct list retired = core->account.retired;
    core->account.retired = (struct list){0};
    unlock(core);
    growth_release_spans(&retired);
}

void core_unlock(struct pool_core *core) {
    unlikely(core->account.retired.first) ? unlock_and_release(core) : unlock(core);
}

/* A fork must find no local cache half changed. */
void core_each_lock(struct owner *owner, void (*action)(struct lock *)) {
    struct pool_core *core = (struct pool_core *)owner;
    action(&core->sets_lock);
    if (action != world_unlock) close_cache_sets(core);
    action(&core->lock);
}
