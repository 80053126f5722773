// A base class whose objects new puts in the thread's current arena:
//     struct Node : tarn::arena_object { ... };
//
// delete runs the destructor, and the memory waits for the arena's reset. A reset does not destroy
// these objects; arena::make is for that. The base adds no bytes, and no virtual destructor.
//
// If the class is a coroutine's promise, the frame goes in the arena that is current at the call.
//
// Failure: as new. Without a current arena, new throws no_current_arena.
#ifndef TARN_ARENA_OBJECT_HPP
#define TARN_ARENA_OBJECT_HPP

#include <tarn/arena.hpp>
#include <tarn/detail/placement.hpp>

namespace tarn {

namespace detail {
// One for the whole program, even if its shared libraries hide their symbols.
[[gnu::visibility("default")]] inline thread_local arena *current_arena = nullptr;
} // namespace detail

// Null outside every arena_scope.
inline arena *current_arena() noexcept { return detail::current_arena; }

// While it lives, `target` is this thread's current arena, and must not be moved. Scopes nest.
class arena_scope {
public:
    explicit arena_scope(arena &target) noexcept
        : outer_(std::exchange(detail::current_arena, &target)) {}
    arena_scope(const arena_scope &) = delete;
    arena_scope &operator=(const arena_scope &) = delete;
    ~arena_scope() { detail::current_arena = outer_; }

private:
    arena *outer_;
};

class no_current_arena : public std::bad_alloc {
public:
    const char *what() const noexcept override {
        return "new of a tarn::arena_object outside every tarn::arena_scope";
    }
};

namespace detail {

struct current_placement {
    static void *take(std::size_t size, std::size_t alignment = placement::usual) {
        if (!current_arena) throw_or_stop(no_current_arena());
        return placement::take(*current_arena, size, alignment);
    }

    static void *take_or_null(std::size_t size, std::size_t alignment = placement::usual) noexcept {
        arena *from = current_arena;
        if (!from) return nullptr;
        auto attempt = [=] { return tarn_arena_aligned_alloc(from->get(), alignment, size); };
        return placement::remember(*from, or_null(attempt), size);
    }

    static void give_back(void *block) noexcept {
        if (current_arena) placement::give_back(*current_arena, block);
    }
};

} // namespace detail

class arena_object {
    using tarn_current = detail::current_placement;

public:
    static void *operator new(std::size_t size) { return tarn_current::take(size); }
    static void *operator new(std::size_t size, const std::nothrow_t &) noexcept {
        return tarn_current::take_or_null(size);
    }
    static void operator delete(void *block) noexcept { tarn_current::give_back(block); }
    static void operator delete(void *block, const std::nothrow_t &) noexcept {
        tarn_current::give_back(block);
    }

    static void *operator new(std::size_t size, std::align_val_t alignment) {
        return tarn_current::take(size, std::size_t(alignment));
    }
    static void *operator new(std::size_t size, std::align_val_t alignment,
                              const std::nothrow_t &) noexcept {
        return tarn_current::take_or_null(size, std::size_t(alignment));
    }
    static void operator delete(void *block, std::align_val_t) noexcept {
        tarn_current::give_back(block);
    }
    static void operator delete(void *block, std::align_val_t, const std::nothrow_t &) noexcept {
        tarn_current::give_back(block);
    }

    static void *operator new[](std::size_t size) { return tarn_current::take(size); }
    static void *operator new[](std::size_t size, const std::nothrow_t &) noexcept {
        return tarn_current::take_or_null(size);
    }
    static void operator delete[](void *block) noexcept { tarn_current::give_back(block); }
    static void operator delete[](void *block, const std::nothrow_t &) noexcept {
        tarn_current::give_back(block);
    }

    static void *operator new[](std::size_t size, std::align_val_t alignment) {
        return tarn_current::take(size, std::size_t(alignment));
    }
    static void *operator new[](std::size_t size, std::align_val_t alignment,
                                const std::nothrow_t &) noexcept {
        return tarn_current::take_or_null(size, std::size_t(alignment));
    }
    static void operator delete[](void *block, std::align_val_t) noexcept {
        tarn_current::give_back(block);
    }
    static void operator delete[](void *block, std::align_val_t, const std::nothrow_t &) noexcept {
        tarn_current::give_back(block);
    }

    // new (arena) and ordinary placement new, which the operators above would hide.
    static void *operator new(std::size_t size, arena &from) {
        return detail::placement::take(from, size);
    }
    static void operator delete(void *block, arena &to) noexcept {
        detail::placement::give_back(to, block);
    }
    static void *operator new(std::size_t size, std::align_val_t alignment, arena &from) {
        return detail::placement::take(from, size, std::size_t(alignment));
    }
    static void operator delete(void *block, std::align_val_t, arena &to) noexcept {
        detail::placement::give_back(to, block);
    }
    static void *operator new[](std::size_t size, arena &from) {
        return detail::placement::take(from, size);
    }
    static void operator delete[](void *block, arena &to) noexcept {
        detail::placement::give_back(to, block);
    }
    static void *operator new[](std::size_t size, std::align_val_t alignment, arena &from) {
        return detail::placement::take(from, size, std::size_t(alignment));
    }
    static void operator delete[](void *block, std::align_val_t, arena &to) noexcept {
        detail::placement::give_back(to, block);
    }
    template <class Place, class = detail::if_placement<Place, true>>
    static void *operator new(std::size_t, Place &&place) noexcept {
        return place;
    }
    static void *operator new[](std::size_t, void *place) noexcept { return place; }
    static void operator delete[](void *, void *) noexcept {}
};

} // namespace tarn

#endif
