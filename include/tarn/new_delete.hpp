// Replaces the global new and delete with Tarn's general allocator, and leaves malloc alone.
// Include it in exactly one source file of a program; <tarn/tarn.hpp> does not.
//
// On Windows a replacement does not reach into DLLs, so link the C++ runtime statically.
#ifndef TARN_NEW_DELETE_HPP
#define TARN_NEW_DELETE_HPP

#include <tarn/detail/face.hpp>

// A replacement must not be declared inline. Nor may it be inlined: a tool that replaces the
// operators in turn, as Valgrind does, would then see only one half of a pair.
#define TARN_OPERATOR [[gnu::noinline]]

TARN_OPERATOR void *operator new(std::size_t size) { return tarn::detail::general_allocate(size); }
TARN_OPERATOR void *operator new(std::size_t size, const std::nothrow_t &) noexcept {
    return tarn::detail::general_allocate_or_null(size);
}
TARN_OPERATOR void operator delete(void *block) noexcept { tarn_free(block); }
TARN_OPERATOR void operator delete(void *block, const std::nothrow_t &) noexcept {
    tarn_free(block);
}
TARN_OPERATOR void operator delete(void *block, std::size_t size) noexcept {
    tarn_free_sized(block, size);
}

TARN_OPERATOR void *operator new(std::size_t size, std::align_val_t alignment) {
    return tarn::detail::general_allocate(size, static_cast<std::size_t>(alignment));
}
TARN_OPERATOR void *operator new(std::size_t size, std::align_val_t alignment,
                                 const std::nothrow_t &) noexcept {
    return tarn::detail::general_allocate_or_null(size, static_cast<std::size_t>(alignment));
}
TARN_OPERATOR void operator delete(void *block, std::align_val_t) noexcept { tarn_free(block); }
TARN_OPERATOR void operator delete(void *block, std::align_val_t, const std::nothrow_t &) noexcept {
    tarn_free(block);
}
TARN_OPERATOR void operator delete(void *block, std::size_t size, std::align_val_t) noexcept {
    tarn_free_sized(block, size);
}

TARN_OPERATOR void *operator new[](std::size_t size) {
    return tarn::detail::general_allocate(size);
}
TARN_OPERATOR void *operator new[](std::size_t size, const std::nothrow_t &) noexcept {
    return tarn::detail::general_allocate_or_null(size);
}
TARN_OPERATOR void operator delete[](void *block) noexcept { tarn_free(block); }
TARN_OPERATOR void operator delete[](void *block, const std::nothrow_t &) noexcept {
    tarn_free(block);
}
TARN_OPERATOR void operator delete[](void *block, std::size_t size) noexcept {
    tarn_free_sized(block, size);
}

TARN_OPERATOR void *operator new[](std::size_t size, std::align_val_t alignment) {
    return tarn::detail::general_allocate(size, static_cast<std::size_t>(alignment));
}
TARN_OPERATOR void *operator new[](std::size_t size, std::align_val_t alignment,
                                   const std::nothrow_t &) noexcept {
    return tarn::detail::general_allocate_or_null(size, static_cast<std::size_t>(alignment));
}
TARN_OPERATOR void operator delete[](void *block, std::align_val_t) noexcept { tarn_free(block); }
TARN_OPERATOR void operator delete[](void *block, std::align_val_t,
                                     const std::nothrow_t &) noexcept {
    tarn_free(block);
}
TARN_OPERATOR void operator delete[](void *block, std::size_t size, std::align_val_t) noexcept {
    tarn_free_sized(block, size);
}

#undef TARN_OPERATOR

#endif
