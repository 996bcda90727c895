#pragma once

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): ThreadSanitizer's runtime dictates the
// names.
extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_acquire(void* address);
extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_release(void* address);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

/// A program that is built with ThreadSanitizer usually links a libweft that is not. The sanitizer then sees weft's
/// mutexes, copies and frees, but not its atomic operations. These functions tell it of the order that an atomic
/// provides. In any other program, each is a test of a null pointer.
namespace weft::detail::tsan {

/// Call it just before a releasing operation on the atomic.
inline void release(const void* atomic) {
  if (__tsan_release != nullptr) [[unlikely]]
    __tsan_release(const_cast<void*>(atomic));
}

/// Call it just after an acquiring operation on the atomic.
inline void acquire(const void* atomic) {
  if (__tsan_acquire != nullptr) [[unlikely]]
    __tsan_acquire(const_cast<void*>(atomic));
}

}  // namespace weft::detail::tsan
