// Standard allocators. Each owner's header, such as arena.hpp, has an alias of basic_allocator.
//
// Failure: as new. A count whose size overflows throws std::bad_array_new_length.
#ifndef TARN_ALLOCATOR_HPP
#define TARN_ALLOCATOR_HPP

#include <tarn/arena.h>
#include <tarn/detail/construct.hpp>
#include <tarn/detail/face.hpp>
#include <tarn/heap.h>

#include <memory>
#include <memory_resource>

namespace tarn {

// What allocate_at_least returns. deallocate takes any count from the one asked for to this one.
#ifdef __cpp_lib_allocate_at_least
template <class Pointer>
using allocation_result = std::allocation_result<Pointer>;
#else
template <class Pointer>
struct allocation_result {
    Pointer ptr;
    std::size_t count;
};
#endif

// The general allocator. It has no state, and any thread may free what another allocated.
template <class T>
class allocator {
public:
    using value_type = T;
    using size_type = std::size_t;
    using difference_type = std::ptrdiff_t;
    using propagate_on_container_move_assignment = std::true_type;
    using is_always_equal = std::true_type;

    constexpr allocator() noexcept = default;
    template <class U>
    constexpr allocator(const allocator<U> &) noexcept {}

    [[nodiscard]] T *allocate(std::size_t count) const {
        return static_cast<T *>(detail::general_allocate(detail::array_size<T>(count), alignof(T)));
    }

    [[nodiscard]] allocation_result<T *> allocate_at_least(std::size_t count) const {
        T *objects = allocate(count);
        return {objects, tarn_usable_size(detail::address(objects)) / sizeof(T)};
    }

    void deallocate(T *objects, std::size_t count) const noexcept {
        tarn_free_sized(detail::address(objects), count * sizeof(T));
    }
};

template <class T, class U>
constexpr bool operator==(const allocator<T> &, const allocator<U> &) noexcept {
    return true;
}

template <class T, class U>
constexpr bool operator!=(const allocator<T> &, const allocator<U> &) noexcept {
    return false;
}

// An allocator over one multipool, arena, private heap or fixed heap, which must outlive the
// containers that use it. It is one pointer, stays valid when the owner is moved, and is as safe
// with threads as the owner is.
//
// A container that is moved into a new one passes its allocator on, and so does one that is copied,
// except from an arena: that copy uses the general allocator, and its handle is null. One that is
// assigned to keeps its own. A swap exchanges them. Elements that are allocator-aware get the
// allocator too.
template <class T, class Handle>
class basic_allocator {
    static constexpr bool over_arena = std::is_same_v<Handle, tarn_arena>;

public:
    using value_type = T;
    using size_type = std::size_t;
    using difference_type = std::ptrdiff_t;
    using propagate_on_container_swap = std::true_type;

    basic_allocator(detail::source<Handle> &owner) noexcept : handle_(owner.get()) {}
    explicit basic_allocator(Handle *handle) noexcept : handle_(handle) {}
    template <class U>
    basic_allocator(const basic_allocator<U, Handle> &other) noexcept : handle_(other.get()) {}

    // A copy is often made to be kept, and an arena's memory goes at the next reset.
    basic_allocator select_on_container_copy_construction() const noexcept {
        return basic_allocator(over_arena ? nullptr : handle_);
    }

    [[nodiscard]] T *allocate(std::size_t count) const {
        if constexpr (over_arena) {
            if (!TARN_LIKELY(handle_)) return allocator<T>().allocate(count);
        }
        return static_cast<T *>(
            detail::allocate(handle_, detail::array_size<T>(count), alignof(T)));
    }

    // Only the blocks of a private heap, and of an arena's copies, have more than was asked for.
    [[nodiscard]] allocation_result<T *> allocate_at_least(std::size_t count) const {
        T *objects = allocate(count);
        if (std::is_same_v<Handle, tarn_heap> || (over_arena && !handle_))
            count = tarn_usable_size(detail::address(objects)) / sizeof(T);
        return {objects, count};
    }

    void deallocate(T *objects, std::size_t count) const noexcept {
        if constexpr (over_arena) {
            if (!TARN_LIKELY(handle_)) return allocator<T>().deallocate(objects, count);
        }
        detail::face<Handle>::deallocate(handle_, detail::address(objects), count * sizeof(T),
                                         alignof(T));
    }

    template <class U, class... Args>
    void construct(U *place, Args &&...args) const {
        detail::construct_with<U>(*this, detail::address(place), std::forward<Args>(args)...);
    }

    // Only for an arena, which has a resource of its own: std::pmr's types count as aware of it.
    template <class U, class Face = detail::face<Handle>, class = decltype(&Face::resource)>
    operator std::pmr::polymorphic_allocator<U>() const noexcept {
        return Face::resource(handle_);
    }

    Handle *get() const noexcept { return handle_; }

private:
    Handle *handle_;
};

template <class T, class U, class Handle>
bool operator==(const basic_allocator<T, Handle> &a, const basic_allocator<U, Handle> &b) noexcept {
    return a.get() == b.get();
}

template <class T, class U, class Handle>
bool operator!=(const basic_allocator<T, Handle> &a, const basic_allocator<U, Handle> &b) noexcept {
    return a.get() != b.get();
}

} // namespace tarn

#endif
