#pragma once

#include <cstddef>
#include <new>
#include <utility>

#include "common/containers/list.hpp"

namespace weft::detail {

/// Memory in pieces of one size, for one thread at a time. Millions of small records cost malloc a sixth of all our
/// time, and page faults as much again, so these lie side by side in huge pages, which go back once they are empty.
class SlabAllocator {
 public:
  explicit SlabAllocator(std::size_t size) : size_{size} {}
  SlabAllocator(const SlabAllocator&) = delete;
  SlabAllocator& operator=(const SlabAllocator&) = delete;
  /// All must have been given back.
  ~SlabAllocator();

  /// Aligned to 8. Throws std::bad_alloc.
  [[nodiscard]] void* take();
  void give_back(void* piece);

 private:
  struct Page;
  [[nodiscard]] Page& new_page();

  std::size_t size_;
  List<Page> with_room_;
  Page* spare_ = nullptr;
  std::size_t pages_ = 0;
};

/// Makes and destroys objects in `Pieces`.
template <class T>
class Slab {
 public:
  static_assert(alignof(T) == alignof(void*));

  template <class... Arguments>
  [[nodiscard]] T& make(Arguments&&... arguments) {
    return *::new (allocator_.take()) T{std::forward<Arguments>(arguments)...};
  }
  void destroy(T& object) {
    object.~T();
    allocator_.give_back(&object);
  }

 private:
  SlabAllocator allocator_{sizeof(T)};
};

}  // namespace weft::detail
