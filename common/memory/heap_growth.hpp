#pragma once

#include <cstddef>

namespace weft::detail {

/// Call this before the calling thread takes about `size` bytes from malloc for a value.
///
/// glibc grows a thread's heap by one page at a time, with a system call and then a page fault for each. For values of
/// a few KiB that are kept, that takes longer than all else that weft does with them. So now and then this has the heap
/// grown, and its pages mapped, for the values that will follow. At most 120 KiB of each heap are mapped in vain.
void grow_heap_ahead(std::size_t size);

}  // namespace weft::detail
