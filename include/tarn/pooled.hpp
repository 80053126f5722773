// A base class that gives a class a pool of its own: struct Node : tarn::pooled<Node> { ... };
//
// Objects of T's size come from the pool, even those of a derived class. Larger ones and arrays
// come from the general allocator. The base adds no bytes, and no virtual destructor.
//
// Failure: as new.
#ifndef TARN_POOLED_HPP
#define TARN_POOLED_HPP

#include <tarn/pool.hpp>

#include <algorithm>
#include <atomic>

namespace tarn {

// With `one`, calls of new and delete for the class must not overlap, and are inline.
enum class threads { any, one };

namespace detail {

// Apart from `pooled`, so that none of these names enters the user's class.
template <class T, threads Threads>
struct class_pool {
    // Enough for any derived class of the same size that is not over-aligned.
    static constexpr std::size_t slot_alignment() noexcept {
        return std::max(alignof(T), natural_alignment(sizeof(T)));
    }

    static constexpr bool fits(std::size_t size, std::size_t alignment) noexcept {
        return size == sizeof(T) && alignment <= slot_alignment();
    }

    static void *try_allocate(std::size_t size, std::size_t alignment) noexcept {
        if (!fits(size, alignment)) return general_try_allocate(size, alignment);
        tarn_pool *from = get();
        return from ? tarn_pool_alloc(from) : nullptr;
    }

    static void release(void *block, std::size_t size, std::size_t alignment) noexcept {
        if (!fits(size, alignment)) return tarn_free_sized(block, size);
        if (block) tarn_pool_free(handle.load(std::memory_order_relaxed), block);
    }

    // Slow, since the question interrupts the other threads that use the pool.
    static void release(void *block) noexcept {
        tarn_pool *from = handle.load(std::memory_order_acquire);
        if (from && tarn_pool_owns(from, block)) return tarn_pool_free(from, block);
        tarn_free(block);
    }

    static tarn_pool *get() noexcept {
        tarn_pool *known = handle.load(std::memory_order_acquire);
        return TARN_LIKELY(known) ? known : create();
    }

    [[gnu::cold, gnu::noinline]] static tarn_pool *create() noexcept {
        tarn_pool_options options{};
        options.align = slot_alignment();
        options.shared = Threads == threads::any;
        tarn_pool *first = nullptr, *made = tarn_pool_create(sizeof(T), &options);
        if (!made || handle.compare_exchange_strong(first, made)) return made;
        tarn_pool_destroy(made);
        return first;
    }

    static inline std::atomic<tarn_pool *> handle{nullptr};
};

} // namespace detail

template <class T, threads Threads = threads::any>
class pooled {
    using tarn_slots = detail::class_pool<T, Threads>;

public:
    // For statistics and trimming. The pool never ends, so static objects may use it to the last.
    static tarn_pool *class_pool() {
        return static_cast<tarn_pool *>(detail::or_throw(tarn_slots::get));
    }

    static void *operator new(std::size_t size) {
        return detail::or_throw([=] { return tarn_slots::try_allocate(size, 1); });
    }
    static void *operator new(std::size_t size, const std::nothrow_t &) noexcept {
        return detail::or_null([=] { return tarn_slots::try_allocate(size, 1); });
    }
    static void *operator new(std::size_t size, std::align_val_t alignment) {
        return detail::or_throw(
            [=] { return tarn_slots::try_allocate(size, std::size_t(alignment)); });
    }
    static void *operator new(std::size_t size, std::align_val_t alignment,
                              const std::nothrow_t &) noexcept {
        return detail::or_null(
            [=] { return tarn_slots::try_allocate(size, std::size_t(alignment)); });
    }

    static void operator delete(void *block, std::size_t size) noexcept {
        tarn_slots::release(block, size, 1);
    }
    static void operator delete(void *block, std::size_t size,
                                std::align_val_t alignment) noexcept {
        tarn_slots::release(block, size, std::size_t(alignment));
    }

    // When a constructor throws, compilers look for these three without a size. The second is a
    // template so that delete does not prefer it, and inlined so that gcc sees no mismatch in that.
    static void operator delete(void *block, const std::nothrow_t &) noexcept {
        tarn_slots::release(block);
    }
    template <class = void>
    [[gnu::always_inline]] static void operator delete(void *block, std::align_val_t) noexcept {
        tarn_slots::release(block);
    }
    static void operator delete(void *block, std::align_val_t, const std::nothrow_t &) noexcept {
        tarn_slots::release(block);
    }

    static void *operator new[](std::size_t size) { return detail::general_allocate(size); }
    static void *operator new[](std::size_t size, const std::nothrow_t &) noexcept {
        return detail::general_allocate_or_null(size);
    }
    static void *operator new[](std::size_t size, std::align_val_t alignment) {
        return detail::general_allocate(size, std::size_t(alignment));
    }
    static void *operator new[](std::size_t size, std::align_val_t alignment,
                                const std::nothrow_t &) noexcept {
        return detail::general_allocate_or_null(size, std::size_t(alignment));
    }

    static void operator delete[](void *block) noexcept { tarn_free(block); }
    static void operator delete[](void *block, const std::nothrow_t &) noexcept {
        tarn_free(block);
    }
    static void operator delete[](void *block, std::align_val_t) noexcept { tarn_free(block); }
    static void operator delete[](void *block, std::align_val_t, const std::nothrow_t &) noexcept {
        tarn_free(block);
    }

    // Ordinary placement new, which the operators above would hide.
    static void *operator new(std::size_t, void *place) noexcept { return place; }
    static void *operator new[](std::size_t, void *place) noexcept { return place; }
    static void operator delete(void *, void *) noexcept {}
    static void operator delete[](void *, void *) noexcept {}
};

} // namespace tarn

#endif
