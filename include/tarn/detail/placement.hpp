// Telling `new (place) T` from a coroutine's request for its frame.
//
// A coroutine offers its own arguments to its promise's operator new, and takes the plain form only
// if no other accepts them. A form that accepts any pointer would build the frame of
// `Task serve(Connection *)` on top of the connection. Those arguments are always lvalues.
#ifndef TARN_DETAIL_PLACEMENT_HPP
#define TARN_DETAIL_PLACEMENT_HPP

#include <type_traits>
#include <utility>

namespace tarn::detail {

#if defined(__cpp_impl_coroutine) || defined(__cpp_coroutines)
inline constexpr bool has_coroutines = true;
#else
inline constexpr bool has_coroutines = false;
#endif

// `Place` is as a forwarding reference deduces it.
template <class Place>
inline constexpr bool could_be_coroutine_argument =
    has_coroutines &&std::is_lvalue_reference_v<Place>;

template <class Place, bool MayBePromise>
using if_placement = std::enable_if_t<std::is_convertible_v<Place, void *> &&
                                      !(MayBePromise && could_be_coroutine_argument<Place>)>;

template <class T, class = void>
inline constexpr bool has_initial_suspend = false;
template <class T>
inline constexpr bool
    has_initial_suspend<T, std::void_t<decltype(std::declval<T &>().initial_suspend())>> = true;

template <class T, class = void>
inline constexpr bool has_final_suspend = false;
template <class T>
inline constexpr bool
    has_final_suspend<T, std::void_t<decltype(std::declval<T &>().final_suspend())>> = true;

// Whether T is a promise, or looks like the base of some.
template <class T>
inline constexpr bool is_like_promise = has_coroutines &&
                                        (std::is_empty_v<T> || has_initial_suspend<T> ||
                                         has_final_suspend<T>);

} // namespace tarn::detail

#endif
