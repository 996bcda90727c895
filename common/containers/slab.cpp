#include "common/containers/slab.hpp"

#include <sys/mman.h>

#include <cstdint>

#include "common/memory/mapping.hpp"
#include "common/os/limits.hpp"

namespace weft::detail {
namespace {

// The address sanitizer can only watch what comes from the allocator.
// GCC says that it is on with a macro, and Clang with a feature.
#if defined(__SANITIZE_ADDRESS__)
constexpr bool use_pages = false;
#elif defined(__has_feature)
constexpr bool use_pages = !__has_feature(address_sanitizer);
#else
constexpr bool use_pages = true;
#endif

std::size_t offset_in_page(const void* address) { return reinterpret_cast<std::uintptr_t>(address) % huge_page; }

}  // namespace

/// The header at the start of each huge page.
struct SlabAllocator::Page : Link<> {
  struct Free {
    Free* next;
  };

  Free* free = nullptr;
  std::size_t untouched = sizeof(Page);  ///< The offset of the first block that has never been allocated.
  std::size_t taken = 0;
};

SlabAllocator::~SlabAllocator() {
  while (Page* page = with_room_.pop_front()) ::munmap(page, huge_page);
  if (spare_ != nullptr) ::munmap(spare_, huge_page);
}

SlabAllocator::Page& SlabAllocator::new_page() {
  if (spare_ != nullptr) return *::new (std::exchange(spare_, nullptr)) Page;
  void* space = ::mmap(nullptr, 2 * huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (space == MAP_FAILED) throw OutOfMemory{};
  const std::size_t lead = (huge_page - offset_in_page(space)) % huge_page;
  char* start = static_cast<char*>(space) + lead;
  if (lead != 0) ::munmap(space, lead);
  ::munmap(start + huge_page, huge_page - lead);
  // The first page is left as small pages, so that a process with few records stays small.
  ::madvise(start, huge_page, pages_++ == 0 ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
  return *::new (start) Page;
}

void* SlabAllocator::allocate() {
  if (!use_pages) return ::operator new(size_);
  if (with_room_.empty()) with_room_.push_back(new_page());
  Page& page = *with_room_.front();
  void* block = page.free;
  if (block != nullptr)
    page.free = page.free->next;
  else
    block = reinterpret_cast<char*>(&page) + std::exchange(page.untouched, page.untouched + size_);
  ++page.taken;
  if (page.free == nullptr && page.untouched + size_ > huge_page) with_room_.erase(page);
  return block;
}

void SlabAllocator::deallocate(void* block) {
  if (!use_pages) return ::operator delete(block);
  Page& page = *reinterpret_cast<Page*>(static_cast<char*>(block) - offset_in_page(block));
  page.free = ::new (block) Page::Free{page.free};
  if (!List<Page>::linked(page)) with_room_.push_back(page);
  if (--page.taken != 0) return;
  with_room_.erase(page);
  if (spare_ == nullptr) return static_cast<void>(spare_ = &page);
  ::munmap(&page, huge_page);
  --pages_;
}

}  // namespace weft::detail
