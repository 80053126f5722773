// A heap in the caller's buffer. See <tarn/fixed.h> for threads and time.
//
// Failure: as new. When the buffer is full, it throws without calling the new-handler.
#ifndef TARN_FIXED_HPP
#define TARN_FIXED_HPP

#include <tarn/allocator.hpp>
#include <tarn/fixed.h>
#include <tarn/resource.hpp>

namespace tarn {

template <>
struct detail::face<tarn_fixed> {
    static void *try_allocate(tarn_fixed *heap, std::size_t size, std::size_t alignment) noexcept {
        return alignment <= alignof(std::max_align_t)
                   ? tarn_fixed_alloc(heap, size)
                   : tarn_fixed_aligned_alloc(heap, alignment, size);
    }
    static void deallocate(tarn_fixed *heap, void *block, std::size_t, std::size_t) noexcept {
        tarn_fixed_free(heap, block);
    }
    static void end(tarn_fixed *) noexcept {}
};

class fixed_heap : public detail::source<tarn_fixed> {
public:
    // The buffer must outlive the heap. Throws std::invalid_argument if tarn_fixed_init refuses it.
    fixed_heap(void *buffer, std::size_t size, const tarn_fixed_options &options = {})
        : source(tarn_fixed_init_with(buffer, size, &options)) {
        if (!get())
            detail::throw_or_stop(
                std::invalid_argument("tarn::fixed_heap: the buffer is null, too small or "
                                      "too large, or a reserved option is set"));
    }

    std::size_t largest() const noexcept { return tarn_fixed_largest(get()); }
    tarn_fixed_stats stats() const noexcept { return tarn_fixed_get_stats(get()); }
};

template <class T>
using fixed_allocator = basic_allocator<T, tarn_fixed>;
using fixed_resource = basic_resource<tarn_fixed>;

} // namespace tarn

#endif
