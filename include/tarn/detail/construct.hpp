// Constructing an object in place, with or without passing it an allocator.
#ifndef TARN_DETAIL_CONSTRUCT_HPP
#define TARN_DETAIL_CONSTRUCT_HPP

#include <memory>
#include <new>
#include <tuple>
#include <type_traits>
#include <utility>

namespace tarn::detail {

inline void *address(const volatile void *object) noexcept { return const_cast<void *>(object); }

// A forwarded literal is no longer a constant, so `create(1)` would warn where `T(1)` does not.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wfloat-conversion"
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC diagnostic ignored "-Wnarrowing"
#pragma GCC diagnostic ignored "-Wsign-conversion"

// An aggregate takes its members as arguments, as it does in C++20.
template <class T, class... Args>
inline T *construct(void *place, Args &&...args) {
    // NOLINTBEGIN(bugprone-narrowing-conversions)
    if constexpr (std::is_aggregate_v<T> && !std::is_constructible_v<T, Args...>)
        return ::new (place) T{std::forward<Args>(args)...};
    else
        return ::new (place) T(std::forward<Args>(args)...);
    // NOLINTEND(bugprone-narrowing-conversions)
}

#pragma GCC diagnostic pop

// What follows is C++20's uses-allocator construction, for C++17 too.
template <class T, class Allocator>
struct wants : std::uses_allocator<T, Allocator> {};
template <class T, class Allocator>
struct wants<const T, Allocator> : wants<T, Allocator> {};
template <class First, class Second, class Allocator>
struct wants<std::pair<First, Second>, Allocator>
    : std::disjunction<wants<First, Allocator>, wants<Second, Allocator>> {};

// `make` gives the arguments of T's constructor as a tuple, with the allocator among them.
template <class T>
struct arguments {
    template <class Allocator, class... Args>
    static auto make(const Allocator &allocator, Args &&...args) {
        using Given = const Allocator &;
        if constexpr (!wants<T, Allocator>::value) {
            return std::forward_as_tuple(std::forward<Args>(args)...);
        } else if constexpr (std::is_constructible_v<T, std::allocator_arg_t, Given, Args...>) {
            return std::forward_as_tuple(std::allocator_arg, allocator,
                                         std::forward<Args>(args)...);
        } else if constexpr (std::is_constructible_v<T, Args..., Given>) {
            return std::forward_as_tuple(std::forward<Args>(args)..., allocator);
        } else { // the caller has chosen an allocator, as std::scoped_allocator_adaptor does
            static_assert((std::uses_allocator_v<T, std::decay_t<Args>> || ...),
                          "the type has an allocator_type, but no constructor that takes these "
                          "arguments and an allocator");
            return std::forward_as_tuple(std::forward<Args>(args)...);
        }
    }
};

template <class T>
struct arguments<const T> : arguments<T> {};

template <class U, class V>
std::true_type is_pair(const std::pair<U, V> *);
std::false_type is_pair(const volatile void *);

// A pair knows nothing of allocators: each of its constructors becomes the piecewise one.
template <class First, class Second>
struct arguments<std::pair<First, Second>> {
    template <class Allocator, class Firsts, class Seconds>
    static auto make(const Allocator &allocator, std::piecewise_construct_t, Firsts &&first,
                     Seconds &&second) {
        return std::make_tuple(std::piecewise_construct,
                               member<First>(allocator, std::forward<Firsts>(first)),
                               member<Second>(allocator, std::forward<Seconds>(second)));
    }

    template <class Allocator>
    static auto make(const Allocator &allocator) {
        return make(allocator, std::piecewise_construct, std::tuple<>(), std::tuple<>());
    }

    template <class Allocator, class U, class V>
    static auto make(const Allocator &allocator, U &&first, V &&second) {
        return make(allocator, std::piecewise_construct,
                    std::forward_as_tuple(std::forward<U>(first)),
                    std::forward_as_tuple(std::forward<V>(second)));
    }

    template <class Allocator, class Other>
    static auto make(const Allocator &allocator, Other &&other) {
        if constexpr (decltype(detail::is_pair(std::addressof(other)))::value)
            return make(allocator, std::get<0>(std::forward<Other>(other)),
                        std::get<1>(std::forward<Other>(other)));
        else
            return std::forward_as_tuple(std::forward<Other>(other));
    }

private:
    template <class T, class Allocator, class Tuple>
    static auto member(const Allocator &allocator, Tuple &&given) {
        auto add = [&](auto &&...args) {
            return arguments<T>::make(allocator, std::forward<decltype(args)>(args)...);
        };
        return std::apply(add, std::forward<Tuple>(given));
    }
};

template <class T, class Allocator, class... Args>
inline T *construct_with([[maybe_unused]] const Allocator &allocator, void *place, Args &&...args) {
    if constexpr (wants<T, Allocator>::value) {
        auto build = [place](auto &&...all) {
            return detail::construct<T>(place, std::forward<decltype(all)>(all)...);
        };
        return std::apply(build, arguments<T>::make(allocator, std::forward<Args>(args)...));
    } else {
        return detail::construct<T>(place, std::forward<Args>(args)...);
    }
}

} // namespace tarn::detail

#endif
