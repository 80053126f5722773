// Private heaps. See <tarn/heap.h> for threads and time.
//
// Failure: as new. When the heap's limit is reached, it throws without calling the new-handler.
#ifndef TARN_HEAP_HPP
#define TARN_HEAP_HPP

#include <tarn/allocator.hpp>
#include <tarn/heap.h>
#include <tarn/resource.hpp>

namespace tarn {

template <>
struct detail::face<tarn_heap> {
    static void *try_allocate(tarn_heap *heap, std::size_t size, std::size_t alignment) noexcept {
        return alignment <= malloc_alignment ? tarn_heap_alloc(heap, size)
                                             : tarn_heap_aligned_alloc(heap, alignment, size);
    }
    static void deallocate(tarn_heap *, void *block, std::size_t size, std::size_t) noexcept {
        tarn_free_sized(block, size);
    }
    static void end(tarn_heap *heap) noexcept { tarn_heap_release(heap); }
};

// The destructor releases the heap: whatever escaped from it stays valid, and can still be freed.
class heap : public detail::source<tarn_heap> {
public:
    heap() : heap(tarn_heap_options{}) {}
    explicit heap(const tarn_heap_options &options)
        : source(detail::create_or_throw("tarn::heap: a reserved option is set",
                                         [&] { return tarn_heap_create(&options); })) {}

    // Frees every block at once, and runs no destructor.
    void clear() noexcept { tarn_heap_clear(get()); }

    tarn_heap_stats stats() const noexcept { return tarn_heap_get_stats(get()); }

    // 0 is for no limit. Returns the one before.
    std::size_t set_limit(std::size_t limit) noexcept { return tarn_heap_set_limit(get(), limit); }

    // The callback must not throw.
    void on_limit(tarn_limit_callback *callback, void *context = nullptr) noexcept {
        tarn_heap_on_limit(get(), callback, context);
    }

    // Whether a live block of the general allocator or of any private heap belongs to this one.
    bool owns(const void *block) const noexcept { return get() && tarn_heap_of(block) == get(); }
};

// While it lives, this thread's general allocations go to a private heap: those of tarn::allocator,
// and with libtarn-malloc or <tarn/new_delete.hpp> those of new. Scopes nest, and a null handle
// means the process's heap.
class heap_scope {
public:
    explicit heap_scope(heap &target) noexcept : heap_scope(target.get()) {}
    explicit heap_scope(tarn_heap *target) noexcept : outer_(tarn_heap_use(target)) {}
    heap_scope(const heap_scope &) = delete;
    heap_scope &operator=(const heap_scope &) = delete;
    ~heap_scope() { tarn_heap_use(outer_); }

private:
    tarn_heap *outer_;
};

template <class T>
using heap_allocator = basic_allocator<T, tarn_heap>;
using heap_resource = basic_resource<tarn_heap>;

} // namespace tarn

#endif
