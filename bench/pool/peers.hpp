// Each pool behind the same two calls, and each at its fastest for nodes of one size.
#ifndef TARN_BENCH_POOL_PEERS_HPP
#define TARN_BENCH_POOL_PEERS_HPP

#include <tarn/pool.h>

#include <boost/pool/pool.hpp>
#include <foonathan/memory/memory_pool.hpp>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <memory_resource>
#include <mutex>
#include <vector>

struct Node {
    Node *left, *right;
    uint64_t key;
};

template <bool shared>
class TarnPool {
public:
    TarnPool() {
        tarn_pool_options options{};
        options.shared = shared;
        pool = tarn_pool_create(sizeof(Node), &options);
        if (!pool) throw std::bad_alloc();
    }
    TarnPool(const TarnPool &) = delete;
    ~TarnPool() { tarn_pool_destroy(pool); }

    void *allocate() {
        void *node = tarn_pool_alloc(pool);
        if (!node) throw std::bad_alloc();
        return node;
    }
    void release(void *node) { tarn_pool_free(pool, node); }
    tarn_pool *handle() { return pool; }

private:
    tarn_pool *pool;
};

struct NewDelete {
    void *allocate() { return ::operator new(sizeof(Node)); }
    void release(void *node) { ::operator delete(node); }
};

// What people write: a list through the free nodes, and chunks that double and are cut on demand.
class FreeList {
public:
    void *allocate() {
        if (Slot *slot = head) {
            head = slot->next;
            return slot;
        }
        if (next == end) grow();
        return next++;
    }
    void release(void *node) { head = new (node) Slot{head}; }

private:
    union Slot {
        Slot *next;
        Node node;
    };
    [[gnu::noinline]] void grow() {
        size_t count = size_t{256} << std::min<size_t>(chunks.size(), 8);
        next = chunks.emplace_back(new Slot[count]).get();
        end = next + count;
    }
    Slot *head = nullptr, *next = nullptr, *end = nullptr;
    std::vector<std::unique_ptr<Slot[]>> chunks;
};

class Boost {
public:
    void *allocate() {
        void *node = pool.malloc();
        if (!node) throw std::bad_alloc();
        return node;
    }
    void release(void *node) { pool.free(node); }

private:
    boost::pool<> pool{sizeof(Node)};
};

class Foonathan {
public:
    void *allocate() { return pool.allocate_node(); }
    void release(void *node) { pool.deallocate_node(node); }

private:
    foonathan::memory::memory_pool<> pool{sizeof(Node), 8192};
};

template <class Resource>
class Pmr {
public:
    void *allocate() { return resource.allocate(sizeof(Node), alignof(Node)); }
    void release(void *node) { resource.deallocate(node, sizeof(Node), alignof(Node)); }

private:
    Resource resource;
};

// How Boost's singleton_pool and foonathan's thread_safe_allocator share a pool, too.
template <class Pool>
class Locked {
public:
    void *allocate() {
        std::lock_guard<std::mutex> guard(mutex);
        return pool.allocate();
    }
    void release(void *node) {
        std::lock_guard<std::mutex> guard(mutex);
        pool.release(node);
    }

private:
    std::mutex mutex;
    Pool pool;
};

#endif
