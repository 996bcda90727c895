#include "common/memory/heap_growth.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <utility>

namespace weft::detail {
namespace {

// Under 128 KiB, the least size for which malloc makes a mapping of its own, or returns free pages to the system.
constexpr std::size_t reserve_bytes = std::size_t{120} << 10;
// Less than the reserve, since the thread allocates other things too.
constexpr std::size_t interval_bytes = std::size_t{96} << 10;
// MADV_POPULATE_WRITE, which older headers lack. Linux before 5.14 refuses it, and then maps each page on first use.
constexpr int populate_for_writing = 23;

thread_local std::size_t bytes_since_growth = 0;
thread_local std::uintptr_t last_reserve = 0;

}  // namespace

void grow_heap_ahead(std::size_t size) {
  if (size > interval_bytes) return;
  bytes_since_growth += size;
  if (bytes_since_growth < interval_bytes) return;
  bytes_since_growth = size;
  auto* reserve = static_cast<char*>(std::malloc(reserve_bytes));
  const auto address = reinterpret_cast<std::uintptr_t>(reserve);
  // Unless the reserve has moved up, the thread is reusing memory that it has freed.
  if (address >= std::exchange(last_reserve, address) + interval_bytes / 2) {
    const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
    const std::size_t lead = -address % page;
    if (lead < reserve_bytes) ::madvise(reserve + lead, (reserve_bytes - lead) / page * page, populate_for_writing);
  }
  std::free(reserve);
}

}  // namespace weft::detail
