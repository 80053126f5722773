// Arenas that run destructors. See <tarn/arena.h> for threads and time.
//
// Failure: as new. When the arena's limit is reached, it throws without calling the new-handler.
#ifndef TARN_ARENA_HPP
#define TARN_ARENA_HPP

#include <tarn/allocator.hpp>
#include <tarn/arena.h>
#include <tarn/resource.hpp>

#include <cstring>

namespace tarn {

template <class T>
using arena_allocator = basic_allocator<T, tarn_arena>;
using arena_resource = basic_resource<tarn_arena>;

template <>
struct detail::face<tarn_arena> {
    static void *try_allocate(tarn_arena *arena, std::size_t size, std::size_t alignment) noexcept {
        return tarn_arena_aligned_alloc(arena, alignment, size);
    }
    static void deallocate(tarn_arena *arena, void *block, std::size_t size, std::size_t) noexcept {
        tarn_arena_free(arena, block, size);
    }
    static void end(tarn_arena *arena) noexcept { tarn_arena_destroy(arena); }
    static std::pmr::memory_resource *resource(tarn_arena *arena) noexcept;
};

// The resource lives in the handle, where neither a reset nor a move of the owner disturbs it.
inline std::pmr::memory_resource *detail::face<tarn_arena>::resource(tarn_arena *arena) noexcept {
    if (!arena) return general_resource();
    static_assert(sizeof(arena_resource) <= sizeof arena->wrapper);
    void *room = arena->wrapper;
    constexpr unsigned char unused[sizeof arena->wrapper] = {};
    if (std::memcmp(room, unused, sizeof unused) == 0) return ::new (room) arena_resource(arena);
    return std::launder(static_cast<arena_resource *>(room));
}

namespace detail {
struct placement;
}

class arena : public detail::source<tarn_arena> {
public:
    // With `options.parent`, this must end before the parent is reset. make_child has no such rule.
    arena() : arena(tarn_arena_options{}) {}
    explicit arena(const tarn_arena_options &options)
        : source(
              detail::create_or_throw("tarn::arena: buffer_size or confined without a buffer, a "
                                      "heap that is not the parent's, or a reserved option is set",
                                      [&] { return tarn_arena_create(&options); })),
          shared_(options.shared) {
        if (shared_) resource(); // made now, so that threads only read it
    }

    // Constructs an object, whose destructor runs when the arena is rewound past it, reset or
    // destroyed. An allocator-aware type gets the arena as its allocator. Constructors and
    // destructors may make more objects; an object is newer than those that its constructor made.
    template <class T, class... Args>
    T *make(Args &&...args) {
        static_assert(!std::is_array_v<T>, "use make_array");
        tarn_arena *handle = get();
        if constexpr (std::is_trivially_destructible_v<T>) {
            return build<T>(handle, std::forward<Args>(args)...);
        } else { // The record comes first: once the object exists, nothing may fail.
            auto *record = build<tarn_arena_cleanup>(handle);
            detail::undo taken([=] { tarn_arena_free(handle, record, sizeof *record); });
            T *object = build<T>(handle, std::forward<Args>(args)...);
            taken.keep();
            tarn_arena_defer_in(handle, record, destroy_object<T>, detail::address(object));
            return object;
        }
    }

    // Constructs `count` elements, each from `args`, and destroys them last to first.
    template <class T, class... Args>
    T *make_array(std::size_t count, const Args &...args) {
        static_assert(!std::is_array_v<T>, "use std::array for the elements");
        tarn_arena *handle = get();
        if constexpr (std::is_trivially_destructible_v<T>) {
            return build_array<T>(handle, count, args...);
        } else {
            auto *record = build<array_record<T>>(handle);
            detail::undo taken([=] { tarn_arena_free(handle, record, sizeof *record); });
            record->first = build_array<T>(handle, count, args...);
            record->count = count;
            taken.keep();
            tarn_arena_defer_in(handle, &record->cleanup, destroy_array<T>, record);
            return record->first;
        }
    }

    // Withdraws the destructor of an object from `make<T>`, which the caller may then run or skip.
    // Returns whether there was one.
    template <class T>
    bool cancel(T *object) noexcept {
        return tarn_arena_cancel(get(), destroy_object<T>, detail::address(object));
    }

    // For a shared arena: an allocator that is as quick as a plain arena's, for the calling thread
    // only.
    template <class T = std::byte>
    arena_allocator<T> local() noexcept {
        return arena_allocator<T>(tarn_arena_local(get()));
    }

    // An arena that this one owns, and ends when it is rewound past this point, reset or destroyed.
    // Do not move from it.
    arena &make_child(tarn_arena_options options = {}) {
        options.parent = get();
        return *build<arena>(get(), options); // never destroyed: the library ends the handle
    }

    // Runs the destructors, newest first, and frees every block. A container on this arena that
    // `make` did not make must have ended by then.
    void reset() noexcept {
        placed_ = nullptr;
        tarn_arena_reset(get());
    }

    tarn_arena_mark mark() const noexcept { return tarn_arena_get_mark(get()); }

    // The same for what came after the mark.
    void rewind(const tarn_arena_mark &to) noexcept {
        placed_ = nullptr;
        tarn_arena_rewind(get(), to);
    }

    // For std::pmr. Valid until the arena ends.
    std::pmr::memory_resource *resource() noexcept {
        return detail::face<tarn_arena>::resource(get());
    }

    tarn_arena_stats stats() const noexcept { return tarn_arena_get_stats(get()); }

private:
    friend struct detail::placement;

    template <class T>
    struct array_record {
        tarn_arena_cleanup cleanup;
        T *first;
        std::size_t count;
    };

    template <class T, class... Args>
    static T *build(tarn_arena *handle, Args &&...args) {
        void *place = detail::allocate(handle, sizeof(T), alignof(T));
        detail::undo taken([=] { tarn_arena_free(handle, place, sizeof(T)); });
        T *object = detail::construct_with<T>(arena_allocator<std::byte>(handle), place,
                                              std::forward<Args>(args)...);
        taken.keep();
        return object;
    }

    template <class T, class... Args>
    static T *build_array(tarn_arena *handle, std::size_t count, const Args &...args) {
        arena_allocator<T> allocator(handle);
        T *first = allocator.allocate(count);
        std::size_t built = 0;
        detail::undo taken([&] {
            destroy_backwards(first, built);
            allocator.deallocate(first, count);
        });
        for (; built < count; built++) allocator.construct(first + built, args...);
        taken.keep();
        return first;
    }

    template <class T>
    static void destroy_backwards(T *first, std::size_t count) noexcept {
        while (count) std::destroy_at(first + --count);
    }

    template <class T>
    static void destroy_object(void *object) noexcept {
        std::destroy_at(static_cast<T *>(object));
    }

    template <class T>
    static void destroy_array(void *array) noexcept {
        auto *record = static_cast<array_record<T> *>(array);
        destroy_backwards(record->first, record->count);
    }

    // The last block that an operator new took, since a placement delete is not told the size.
    void *placed_ = nullptr;
    std::size_t placed_size_ = 0;
    bool shared_; // then nothing is remembered, and a block whose constructor throws stays
};

// Marks an arena, and rewinds it to the mark at the end of the scope. A container from before the
// scope must not grow inside it.
class mark_scope {
public:
    explicit mark_scope(arena &target) noexcept : arena_(target), mark_(target.mark()) {}
    mark_scope(const mark_scope &) = delete;
    mark_scope &operator=(const mark_scope &) = delete;
    ~mark_scope() { arena_.rewind(mark_); }

private:
    arena &arena_;
    tarn_arena_mark mark_;
};

// What the operators new and delete do in an arena.
struct detail::placement {
    static constexpr std::size_t usual = __STDCPP_DEFAULT_NEW_ALIGNMENT__;

    static void *take(arena &from, std::size_t size, std::size_t alignment = usual) {
        return remember(from, allocate(from.get(), size, alignment), size);
    }

    static void *remember(arena &from, void *block, std::size_t size) noexcept {
        if (from.shared_) return block;
        from.placed_size_ = size;
        return from.placed_ = block;
    }

    static void give_back(arena &to, void *block) noexcept {
        if (block == to.placed_)
            tarn_arena_free(to.get(), std::exchange(to.placed_, nullptr), to.placed_size_);
    }
};

} // namespace tarn

// new (arena) T(...). Unlike `make`, it records no destructor and passes no allocator. Never delete
// the result; the operators delete are for the compiler, when a constructor throws.
inline void *operator new(std::size_t size, tarn::arena &arena) {
    return tarn::detail::placement::take(arena, size);
}
inline void *operator new[](std::size_t size, tarn::arena &arena) {
    return tarn::detail::placement::take(arena, size);
}
inline void *operator new(std::size_t size, std::align_val_t alignment, tarn::arena &arena) {
    return tarn::detail::placement::take(arena, size, static_cast<std::size_t>(alignment));
}
inline void *operator new[](std::size_t size, std::align_val_t alignment, tarn::arena &arena) {
    return tarn::detail::placement::take(arena, size, static_cast<std::size_t>(alignment));
}
inline void operator delete(void *block, tarn::arena &arena) noexcept {
    tarn::detail::placement::give_back(arena, block);
}
inline void operator delete[](void *block, tarn::arena &arena) noexcept {
    tarn::detail::placement::give_back(arena, block);
}
inline void operator delete(void *block, std::align_val_t, tarn::arena &arena) noexcept {
    tarn::detail::placement::give_back(arena, block);
}
inline void operator delete[](void *block, std::align_val_t, tarn::arena &arena) noexcept {
    tarn::detail::placement::give_back(arena, block);
}

#endif
