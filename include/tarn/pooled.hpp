// A base class that gives a class a pool of its own: struct Node : tarn::pooled<Node> { ... };
//
// Objects of T's size come from the pool, even those of a derived class. Larger ones and arrays
// come from the general allocator. The base adds no bytes, and no virtual destructor.
//
// If T is a coroutine's promise, the frames come from pools: one for each size, up to 16 KiB.
//
// Failure: as new.
#ifndef TARN_POOLED_HPP
#define TARN_POOLED_HPP

#include <tarn/detail/placement.hpp>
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

    // Frames have sizes that only the compiler knows. They are rounded up to 16 bytes as far as
    // 1 KiB, and to 256 bytes from there.
    static constexpr std::size_t fine_step = 16, fine_most = 1024, coarse_step = 256,
                                 coarse_most = 16384;

    static constexpr std::size_t frame_size(std::size_t size) noexcept {
        return ((size - 1) | ((size <= fine_most ? fine_step : coarse_step) - 1)) + 1;
    }

    static constexpr std::size_t frame_index(std::size_t size) noexcept {
        return size <= fine_most ? (size - 1) / fine_step
                                 : fine_most / fine_step + (size - 1 - fine_most) / coarse_step;
    }

    static inline std::atomic<tarn_pool *> objects{nullptr}, first_frames{nullptr};
    static inline std::atomic<tarn_pool *> frames[frame_index(coarse_most) + 1] = {};

    // Null for a request that goes to the general allocator.
    static std::atomic<tarn_pool *> *handle_for(std::size_t size, std::size_t alignment) noexcept {
        if (size == sizeof(T)) return alignment <= slot_alignment() ? &objects : nullptr;
        if constexpr (is_like_promise<T>) {
            if (size <= coarse_most && alignment <= malloc_alignment)
                return &frames[frame_index(size)];
        }
        return nullptr;
    }

    static void *try_allocate(std::size_t size, std::size_t alignment) noexcept {
        std::atomic<tarn_pool *> *handle = handle_for(size, alignment);
        if (!handle) return general_try_allocate(size, alignment);
        tarn_pool *from = get(*handle, size);
        return from ? tarn_pool_alloc(from) : nullptr;
    }

    static void release(void *block, std::size_t size, std::size_t alignment) noexcept {
        std::atomic<tarn_pool *> *handle = handle_for(size, alignment);
        if (!handle) return tarn_free_sized(block, size);
        if (block) tarn_pool_free(handle->load(std::memory_order_relaxed), block);
    }

    // Slow, since the question interrupts the other threads that use the pool.
    static void release(void *block) noexcept {
        auto release_to = [block](std::atomic<tarn_pool *> &handle) {
            tarn_pool *from = handle.load(std::memory_order_acquire);
            bool owned = from && tarn_pool_owns(from, block);
            if (owned) tarn_pool_free(from, block);
            return owned;
        };
        if (release_to(objects)) return;
        if constexpr (is_like_promise<T>) {
            if (std::any_of(std::begin(frames), std::end(frames), release_to)) return;
        }
        tarn_free(block);
    }

    static tarn_pool *get(std::atomic<tarn_pool *> &handle, std::size_t size) noexcept {
        tarn_pool *known = handle.load(std::memory_order_acquire);
        return TARN_LIKELY(known) ? known : create(handle, size);
    }

    static tarn_pool *main_pool() noexcept {
        tarn_pool *known = first_frames.load(std::memory_order_acquire);
        return known ? known : get(objects, sizeof(T));
    }

    [[gnu::cold, gnu::noinline]] static tarn_pool *create(std::atomic<tarn_pool *> &handle,
                                                          std::size_t size) noexcept {
        bool for_frames = &handle != &objects;
        tarn_pool_options options{};
        options.align = for_frames ? std::max(alignof(T), malloc_alignment) : slot_alignment();
        options.shared = Threads == threads::any;
        tarn_pool *first = nullptr,
                  *made = tarn_pool_create(for_frames ? frame_size(size) : size, &options);
        if (made && !handle.compare_exchange_strong(first, made)) {
            tarn_pool_destroy(made);
            return first;
        }
        if (for_frames) first_frames.compare_exchange_strong(first, made);
        return made;
    }

    // A frame is larger than its promise, so T's own size can only be that of an object.
    template <class Place>
    static void *place(std::size_t size, void *place) noexcept {
        if (could_be_coroutine_argument<Place> && size != sizeof(T)) stop_in_doubt();
        return place;
    }

    [[noreturn, gnu::cold, gnu::noinline]] static void stop_in_doubt() noexcept {
        std::fputs("tarn: a class derived from a tarn::pooled one was given a pointer to build on. "
                   "For placement write ::new (place); in a coroutine's promise derive from "
                   "tarn::pooled<promise_type>\n",
                   stderr);
        std::abort();
    }
};

} // namespace detail

template <class T, threads Threads = threads::any>
class pooled {
    using tarn_slots = detail::class_pool<T, Threads>;

public:
    // For statistics and trimming. The pool never ends, so static objects may use it to the last.
    // Once a coroutine has been called, it is the pool of that first frame's size.
    static tarn_pool *class_pool() {
        return static_cast<tarn_pool *>(detail::or_throw(tarn_slots::main_pool));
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
    template <
        class Place, class U = T,
        class = detail::if_placement<Place, detail::is_like_promise<U> || std::is_polymorphic_v<U>>>
    static void *operator new(std::size_t size, Place &&place) noexcept {
        return tarn_slots::template place<Place>(size, place);
    }
    static void *operator new[](std::size_t, void *place) noexcept { return place; }
    static void operator delete[](void *, void *) noexcept {}
};

} // namespace tarn

#endif
