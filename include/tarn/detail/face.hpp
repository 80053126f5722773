// What the wrappers of all faces have in common.
#ifndef TARN_DETAIL_FACE_HPP
#define TARN_DETAIL_FACE_HPP

#include <tarn/detail/failure.hpp>
#include <tarn/malloc.h>

#include <utility>

namespace tarn::detail {

inline constexpr std::size_t malloc_alignment = 16;

inline void *general_try_allocate(std::size_t size, std::size_t alignment) noexcept {
    return alignment <= malloc_alignment ? tarn_malloc(size) : tarn_aligned_alloc(alignment, size);
}

struct general_attempt {
    std::size_t size, alignment;
    void *operator()() const noexcept { return general_try_allocate(size, alignment); }
};

inline void *general_allocate(std::size_t size, std::size_t alignment = 1) {
    return or_throw(general_attempt{size, alignment});
}

inline void *general_allocate_or_null(std::size_t size, std::size_t alignment = 1) noexcept {
    return or_null(general_attempt{size, alignment});
}

// The C calls of a face, under common names. Its header specialises this with
//     static void *try_allocate(Handle *, std::size_t size, std::size_t alignment) noexcept;
//     static void deallocate(Handle *, void *, std::size_t size, std::size_t alignment) noexcept;
//     static void end(Handle *) noexcept;
template <class Handle>
struct face;

template <class Handle>
inline void *allocate(Handle *handle, std::size_t size, std::size_t alignment) {
    auto attempt = [](auto... args) { return face<Handle>::try_allocate(args...); };
    return or_throw(attempt, handle, size, alignment);
}

// Owns a handle. Unlike std::unique_ptr, it keeps the handle within reach of the destructors that
// ending it runs.
template <class Handle, class Ending = face<Handle>>
class owner {
public:
    owner(owner &&other) noexcept : handle_(other.detach()) {}

    owner &operator=(owner &&other) noexcept {
        Handle *taken = other.detach(); // first: `other` may be this, or live in what ends here
        if (handle_) Ending::end(handle_);
        handle_ = taken;
        return *this;
    }

    // The handle, for the C functions. Null after a move, when the owner can only be assigned to
    // or destroyed.
    Handle *get() const noexcept { return handle_; }

protected:
    explicit owner(Handle *handle) noexcept : handle_(handle) {}
    ~owner() {
        if (handle_) Ending::end(handle_);
    }
    Handle *detach() noexcept { return std::exchange(handle_, nullptr); }

private:
    Handle *handle_;
};

// An owner whose blocks may have any size.
template <class Handle>
class source : public owner<Handle> {
public:
    // `alignment` is a power of two.
    [[nodiscard]] void *allocate(std::size_t size,
                                 std::size_t alignment = alignof(std::max_align_t)) {
        return detail::allocate(this->get(), size, alignment);
    }

    // Takes the size and the alignment that were asked for.
    void deallocate(void *block, std::size_t size,
                    std::size_t alignment = alignof(std::max_align_t)) noexcept {
        face<Handle>::deallocate(this->get(), block, size, alignment);
    }

protected:
    explicit source(Handle *handle) noexcept : owner<Handle>(handle) {}
};

} // namespace tarn::detail

#endif
