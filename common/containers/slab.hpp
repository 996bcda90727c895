#pragma once

#include <cstddef>
#include <new>
#include <utility>

#include "common/containers/list.hpp"

namespace weft::detail {

/// Allocates blocks of one size, for one thread at a time. With millions of small records, malloc would take a sixth of
/// the run time and page faults as much again. So the blocks lie side by side in huge pages, which go back to the
/// system once they are empty.
class SlabAllocator {
 public:
  explicit SlabAllocator(std::size_t size) : size_{size} {}
  SlabAllocator(const SlabAllocator&) = delete;
  SlabAllocator& operator=(const SlabAllocator&) = delete;
  /// Every block must have been deallocated.
  ~SlabAllocator();

  /// Returns a block that is aligned to 8 bytes. Throws std::bad_alloc.
  [[nodiscard]] void* allocate();
  void deallocate(void* block);

 private:
  struct Page;
  [[nodiscard]] Page& new_page();

  std::size_t size_;
  List<Page> with_room_;
  Page* spare_ = nullptr;
  std::size_t pages_ = 0;
};

/// Constructs and destroys objects in a SlabAllocator.
template <class T>
class Slab {
 public:
  static_assert(alignof(T) == alignof(void*));

  template <class... Arguments>
  [[nodiscard]] T& make(Arguments&&... arguments) {
    return *::new (allocator_.allocate()) T{std::forward<Arguments>(arguments)...};
  }
  void destroy(T& object) {
    object.~T();
    allocator_.deallocate(&object);
  }

 private:
  SlabAllocator allocator_{sizeof(T)};
};

}  // namespace weft::detail
