// A pool for each small size, which suits the nodes of containers. See <tarn/multipool.h> for
// threads and time.
//
// Failure: as new. When the multipool's limit is reached, it throws without calling the
// new-handler.
#ifndef TARN_MULTIPOOL_HPP
#define TARN_MULTIPOOL_HPP

#include <tarn/allocator.hpp>
#include <tarn/multipool.h>
#include <tarn/resource.hpp>

#include <cstring>

namespace tarn {

// C++ may ask for no bytes, which a multipool refuses.
template <>
struct detail::face<tarn_multipool> {
    static void *try_allocate(tarn_multipool *pool, std::size_t size,
                              std::size_t alignment) noexcept {
        return tarn_multipool_aligned_alloc(pool, alignment, size ? size : 1);
    }
    static void deallocate(tarn_multipool *pool, void *block, std::size_t size,
                           std::size_t alignment) noexcept {
        tarn_multipool_aligned_free(pool, block, alignment, size ? size : 1);
    }
    static void end(tarn_multipool *pool) noexcept { tarn_multipool_destroy(pool); }
};

// The destructor frees every block.
class multipool : public detail::source<tarn_multipool> {
public:
    multipool() : multipool(tarn_multipool_options{}) {}
    explicit multipool(const tarn_multipool_options &options)
        : source(detail::create_or_throw(
              "tarn::multipool: max_size is too large, or a reserved option is set",
              [&] { return tarn_multipool_create(&options); })) {}

    // Resizes a block from `allocate`, or null, and keeps its bytes. If this throws, the block is
    // unchanged.
    [[nodiscard]] void *reallocate(void *block, std::size_t old_size, std::size_t size,
                                   std::size_t alignment = alignof(std::max_align_t)) {
        bool natural =
            alignment <= TARN_MULTIPOOL_STEP || (alignment <= 16 && (old_size | size) % 16 == 0);
        void *resized =
            natural && old_size ? tarn_multipool_realloc(get(), block, old_size, size) : nullptr;
        if (resized) return resized;
        resized = allocate(size, alignment);
        if (block) std::memcpy(resized, block, old_size < size ? old_size : size);
        deallocate(block, old_size, alignment);
        return resized;
    }

    // Frees every block at once, and runs no destructor.
    void clear() noexcept { tarn_multipool_clear(get()); }

    std::size_t trim() noexcept { return tarn_multipool_trim(get()); }
    tarn_multipool_stats stats() const noexcept { return tarn_multipool_get_stats(get()); }
};

template <class T>
using multipool_allocator = basic_allocator<T, tarn_multipool>;
using multipool_resource = basic_resource<tarn_multipool>;

} // namespace tarn

#endif
