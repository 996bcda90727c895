#pragma once

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): ThreadSanitizer's runtime dictates the
// names.
extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_acquire(void* address);
extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_release(void* address);
extern "C" [[gnu::weak, gnu::visibility("default")]] void AnnotateIgnoreWritesBegin(const char* file, int line);
extern "C" [[gnu::weak, gnu::visibility("default")]] void AnnotateIgnoreWritesEnd(const char* file, int line);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

/// A program that is built with ThreadSanitizer usually links a libweft that is not. The sanitizer then sees weft's
/// mutexes, copies and frees, but not its atomic operations. These functions tell it of the order that an atomic
/// provides. In any other program, each is a test of a null pointer.
namespace weft::detail::tsan {

/// Call it just before a releasing operation on the atomic. Setting a std::promise is one.
inline void release(const void* atomic) {
  if (__tsan_release != nullptr) [[unlikely]]
    __tsan_release(const_cast<void*>(atomic));
}

/// Call it just after an acquiring operation on the atomic.
inline void acquire(const void* atomic) {
  if (__tsan_acquire != nullptr) [[unlikely]]
    __tsan_acquire(const_cast<void*>(atomic));
}

/// Whether libweft itself is built with the sanitizer. GCC says so with a macro, and Clang with a feature.
#if defined(__SANITIZE_THREAD__)
inline constexpr bool sees_atomics = true;
#elif defined(__has_feature)
inline constexpr bool sees_atomics = __has_feature(thread_sanitizer);
#else
inline constexpr bool sees_atomics = false;
#endif

/// While it exists, the sanitizer ignores the calling thread's reads and writes, and still follows its locks. The
/// program's own code must never run within it.
class IgnoredAccesses {
 public:
  explicit IgnoredAccesses(bool wanted = true) : active_{wanted && AnnotateIgnoreWritesBegin != nullptr} {
    if (active_) AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
  }
  IgnoredAccesses(const IgnoredAccesses&) = delete;
  IgnoredAccesses& operator=(const IgnoredAccesses&) = delete;
  ~IgnoredAccesses() {
    if (active_) AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
  }

 private:
  bool active_;
};

/// For a thread that runs only weft's code. Such threads hand each other data through std::shared_ptr and std::promise,
/// so the few accesses that the sanitizer sees of them would look unordered.
[[nodiscard]] inline IgnoredAccesses internal_thread() { return IgnoredAccesses{!sees_atomics}; }

}  // namespace weft::detail::tsan
