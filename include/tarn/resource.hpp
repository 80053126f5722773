// Memory resources for std::pmr. Each owner's header has an alias of basic_resource.
//
// Failure: as new.
#ifndef TARN_RESOURCE_HPP
#define TARN_RESOURCE_HPP

#include <tarn/detail/face.hpp>

#include <memory_resource>

namespace tarn {

// The general allocator, for any thread. It is never destroyed, so static objects may use it.
inline std::pmr::memory_resource *general_resource() noexcept {
    class general final : public std::pmr::memory_resource {
        void *do_allocate(std::size_t size, std::size_t alignment) override {
            return detail::general_allocate(size, alignment);
        }
        void do_deallocate(void *block, std::size_t size, std::size_t) override {
            tarn_free_sized(block, size);
        }
        bool do_is_equal(const memory_resource &other) const noexcept override {
            return this == &other;
        }
    };
    alignas(general) static unsigned char room[sizeof(general)];
    static general *const resource = ::new (static_cast<void *>(room)) general;
    return resource;
}

// A resource over one multipool, arena, private heap or fixed heap, which it does not own. It is as
// safe with threads as that owner is. Two over the same owner are equal, unless RTTI is off.
template <class Handle>
class basic_resource final : public std::pmr::memory_resource {
public:
    explicit basic_resource(detail::source<Handle> &owner) noexcept : handle_(owner.get()) {}
    explicit basic_resource(Handle *handle) noexcept : handle_(handle) {}

    Handle *get() const noexcept { return handle_; }

private:
    void *do_allocate(std::size_t size, std::size_t alignment) override {
        return detail::allocate(handle_, size, alignment);
    }

    void do_deallocate(void *block, std::size_t size, std::size_t alignment) override {
        detail::face<Handle>::deallocate(handle_, block, size, alignment);
    }

    bool do_is_equal(const memory_resource &other) const noexcept override {
#ifdef __cpp_rtti
        auto *same = dynamic_cast<const basic_resource *>(&other);
        return same && same->handle_ == handle_;
#else
        return this == &other;
#endif
    }

    Handle *handle_;
};

} // namespace tarn

#endif
