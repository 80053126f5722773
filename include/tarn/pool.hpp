// Pools of objects of one type. See <tarn/pool.h> for threads and time: clear, for_each, compact
// and the destructor are exclusive.
//
// Failure: as new. When the pool's limit is reached, it throws without calling the new-handler.
#ifndef TARN_POOL_HPP
#define TARN_POOL_HPP

#include <tarn/detail/construct.hpp>
#include <tarn/detail/face.hpp>
#include <tarn/pool.h>

#include <memory_resource>

namespace tarn {

namespace detail {

// What a pool aligns blocks of `size` bytes to if it is not told.
constexpr std::size_t natural_alignment(std::size_t size) noexcept {
    size |= malloc_alignment;
    return size & (~size + 1);
}

// T's constructor and destructor are the only hooks that a pool of T can have.
template <class T, class Create>
tarn_pool *create_pool_of(tarn_pool_options options, Create create) {
    if (options.construct || options.finalize)
        throw_or_stop(std::invalid_argument("tarn::object_pool: the hooks must be null"));
    if (options.align < alignof(T) && !(options.align & (options.align - 1)))
        options.align = alignof(T);
    return create_or_throw("tarn::object_pool: the buffer is null, align is no power of two, or a "
                           "reserved option is set",
                           [&] { return create(sizeof(T), &options); });
}

// While a pool is being cleared, its `wrapper` is the object whose turn it is. A destructor may
// then ask for the end of one that has had its turn, or through a cycle for that very one.
template <class T>
inline void destroy_in(tarn_pool *pool, T *object) noexcept {
    void *slot = address(object);
    if constexpr (!std::is_trivially_destructible_v<T>) {
        if (!object) return;
        if (!TARN_LIKELY(!pool->wrapper) && (slot == pool->wrapper || !tarn_pool_owns(pool, slot)))
            return;
        std::destroy_at(object);
    }
    tarn_pool_free(pool, slot);
}

template <class T>
void destroy_all(tarn_pool *pool) noexcept {
    if constexpr (!std::is_trivially_destructible_v<T>) {
        auto take_turn = [](void *slot, void *context) {
            auto *from = static_cast<tarn_pool *>(context);
            from->wrapper = slot;
            std::destroy_at(static_cast<T *>(slot));
            tarn_pool_free(from, slot);
            return 0;
        };
        // A walk may miss what the destructors create.
        while (tarn_pool_get_stats(pool).live) tarn_pool_each(pool, take_turn, pool);
        pool->wrapper = nullptr;
    }
}

template <class T>
struct pool_of {
    static void end(tarn_pool *pool) noexcept {
        destroy_all<T>(pool);
        tarn_pool_destroy(pool);
    }
};

} // namespace detail

// Constructors and destructors of T may create and destroy other objects of the same pool. T may be
// incomplete until a member function is used, so a node can hold the unique_ptr of another.
template <class T>
class object_pool : public detail::owner<tarn_pool, detail::pool_of<T>> {
    using owner = detail::owner<tarn_pool, detail::pool_of<T>>;

public:
    using value_type = T;

    // Stays valid when the pool is moved.
    class deleter {
    public:
        deleter() noexcept = default;
        explicit deleter(const object_pool &pool) noexcept : pool_(pool.get()) {}
        void operator()(T *object) const noexcept { detail::destroy_in(pool_, object); }

    private:
        tarn_pool *pool_{};
    };

    // Unless it is inside an object of the pool, it must end before the pool is cleared or ends.
    using unique_ptr = std::unique_ptr<T, deleter>;

    object_pool() : object_pool(tarn_pool_options{}) {}

    // `.align` can only raise T's alignment. The hooks must be null.
    explicit object_pool(const tarn_pool_options &options)
        : owner(detail::create_pool_of<T>(options, tarn_pool_create)) {}

    // A pool wholly inside `buffer`, which must outlive it.
    object_pool(void *buffer, std::size_t size, const tarn_pool_options &options = {})
        : owner(detail::create_pool_of<T>(
              options, [=](auto... rest) { return tarn_pool_create_in(buffer, size, rest...); })) {}

    template <class... Args>
    T *create(Args &&...args) {
        tarn_pool *pool = this->get();
        void *slot = detail::or_throw([=] { return tarn_pool_alloc(pool); });
        detail::undo taken([=] { tarn_pool_free(pool, slot); });
        T *object = detail::construct<T>(slot, std::forward<Args>(args)...);
        taken.keep();
        return object;
    }

    template <class... Args>
    [[nodiscard]] unique_ptr make_unique(Args &&...args) {
        return unique_ptr(create(std::forward<Args>(args)...), deleter(*this));
    }

    // Accepts null.
    void destroy(T *object) noexcept { detail::destroy_in(this->get(), object); }

    // Destroys each live object once, in no set order, as the pool's destructor does. A destructor
    // may destroy an object that has had its turn, which does nothing, but must not use it.
    void clear() noexcept {
        detail::destroy_all<T>(this->get());
        tarn_pool_clear(this->get());
    }

    // Calls `visit(T &)` for each live object, in no set order. It may destroy any object, create
    // new ones, which may or may not be visited, and throw.
    template <class Visit>
    void for_each(Visit &&visit) {
        walk<T>(visit);
    }

    template <class Visit>
    void for_each(Visit &&visit) const {
        walk<const T>(visit);
    }

    // Gathers the objects in as few pages as it can, and returns how many bytes went back to the
    // system. An object is move-constructed in its new place, or copied if its move may throw. Then
    // `moved(T *from, T *to)` mends the pointers to it, and the old one is destroyed. None of this
    // may create or destroy objects of the pool. An exception ends the moving and is passed on; the
    // object is then in its old place if the constructor threw, and in its new one if `moved` did.
    template <class Moved>
    std::size_t compact(Moved &&moved) {
        std::exception_ptr error;
        auto relocate = [&](T *from, void *place) {
            T *to = nullptr;
            if (error) return false;
            error = detail::capture([&] {
                to = detail::construct<T>(place, std::move_if_noexcept(*from));
                moved(from, to);
            });
            if (to) std::destroy_at(from);
            return to != nullptr;
        };
        auto call = [](void *from, void *to, void *context) {
            return (*static_cast<decltype(relocate) *>(context))(static_cast<T *>(from), to);
        };
        std::size_t bytes = tarn_pool_compact(this->get(), call, &relocate);
        if (error) std::rethrow_exception(error);
        return bytes;
    }

    // For a type whose move constructor mends the pointers.
    std::size_t compact() {
        return compact([](T *, T *) {});
    }

    // Makes room for `count` more objects.
    void reserve(std::size_t count) {
        tarn_pool *pool = this->get();
        detail::or_throw([=] { return tarn_pool_reserve(pool, count) == 0 ? pool : nullptr; });
    }

    bool owns(const T *object) const noexcept { return tarn_pool_owns(this->get(), object); }
    std::size_t size() const noexcept { return stats().live; }
    bool empty() const noexcept { return size() == 0; }
    std::size_t trim() noexcept { return tarn_pool_trim(this->get()); }
    tarn_pool_stats stats() const noexcept { return tarn_pool_get_stats(this->get()); }

private:
    template <class Object, class Visit>
    void walk(Visit &visit) const {
        std::exception_ptr error;
        auto step = [&](Object *object) {
            error = detail::capture([&] { visit(*object); });
            return error ? 1 : 0;
        };
        auto call = [](void *object, void *context) {
            return (*static_cast<decltype(step) *>(context))(static_cast<Object *>(object));
        };
        if (tarn_pool_each(this->get(), call, &step)) std::rethrow_exception(error);
    }
};

// A resource that owns a pool of blocks of one size. A request that is larger, or more strictly
// aligned, goes to the general allocator.
class pool_resource final : public std::pmr::memory_resource,
                            public detail::owner<tarn_pool, detail::pool_of<std::byte>> {
public:
    explicit pool_resource(std::size_t block_size, const tarn_pool_options &options = {})
        : owner(detail::create_or_throw(
              "tarn::pool_resource: the size is 0, align is no power of two, or a reserved option "
              "is set",
              [&] { return tarn_pool_create(block_size, &options); })),
          size_(block_size),
          alignment_(options.align ? options.align : detail::natural_alignment(block_size)) {}

    // Containers hold its address.
    pool_resource(const pool_resource &) = delete;
    pool_resource &operator=(const pool_resource &) = delete;

    std::size_t trim() noexcept { return tarn_pool_trim(get()); }
    tarn_pool_stats stats() const noexcept { return tarn_pool_get_stats(get()); }

private:
    bool fits(std::size_t size, std::size_t alignment) const noexcept {
        return size <= size_ && alignment <= alignment_;
    }

    void *do_allocate(std::size_t size, std::size_t alignment) override {
        if (!fits(size, alignment)) return detail::general_allocate(size, alignment);
        return detail::or_throw([this] { return tarn_pool_alloc(get()); });
    }

    void do_deallocate(void *block, std::size_t size, std::size_t alignment) override {
        if (!fits(size, alignment)) return tarn_free_sized(block, size);
        tarn_pool_free(get(), block);
    }

    bool do_is_equal(const memory_resource &other) const noexcept override {
        return this == &other;
    }

    std::size_t size_, alignment_;
};

} // namespace tarn

#endif
