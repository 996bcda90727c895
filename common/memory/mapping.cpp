#include "common/memory/mapping.hpp"

#include <pthread.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <limits>
#include <list>
#include <mutex>
#include <new>

#include "common/base/never_destroyed.hpp"
#include "common/base/time.hpp"
#include "common/memory/pages.hpp"
#include "common/os/limits.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t granule = std::size_t{64} << 10;
constexpr std::size_t max_files = 16384;  // A process may have 65,530 mappings.

std::atomic<std::size_t> open_files{0};
// A forked child shares its parent's files in memory, so what it frees is still in use.
std::atomic<bool> forked{false};

std::size_t mapped_size(std::size_t bytes) {
  if (bytes > std::numeric_limits<std::size_t>::max() / 2) throw std::bad_alloc{};
  return (bytes + sizeof(std::uint64_t) + granule - 1) / granule * granule;
}

// Marks the file as holding a new value. Returns false while another process still maps it.
bool start_new_generation(const Mapping& mapping) {
  if (!mapping.file) return true;
  if (::flock(mapping.file.get(), LOCK_EX | LOCK_NB) != 0) return false;
  ++mapping.generation();
  ::flock(mapping.file.get(), LOCK_UN);
  return true;
}

// Keeps the last few freed mappings, since faulting fresh pages in costs more than moving their bytes over a network.
// Evicted mappings are unmapped after the lock is released.
class MappingCache {
 public:
  MappingCache() {
    ::pthread_atfork(nullptr, nullptr, [] { forked = true; });
  }

  std::optional<Mapping> take(std::size_t size) {
    List evicted;
    const std::lock_guard lock{mutex_};
    for (auto cached = list_.begin(); cached != list_.end(); ++cached) {
      const std::size_t own_size = cached->mapping.size();
      if (own_size < size || own_size > size + size / 16 || !start_new_generation(cached->mapping)) continue;
      bytes_ -= own_size;
      evicted.splice(evicted.end(), list_, cached);
      return std::move(evicted.back().mapping);
    }
    evict_down_to(bytes_ - std::min(bytes_, size), evicted);  // The cache must not raise the process's peak memory.
    return std::nullopt;
  }

  void give(Mapping mapping) {
    List evicted;
    const std::lock_guard lock{mutex_};
    if (mapping.size() > max_bytes_) return;
    bytes_ += mapping.size();
    list_.push_front({std::move(mapping), Clock::now()});
    evict_down_to(max_bytes_, evicted);
  }

  void limit(std::size_t bytes) {
    List evicted;
    const std::lock_guard lock{mutex_};
    evict_down_to(max_bytes_ = bytes, evicted);
  }

  void release(Time freed_until) {
    List evicted;
    const std::lock_guard lock{mutex_};
    while (!list_.empty() && list_.back().freed <= freed_until) evict_down_to(bytes_ - 1, evicted);
  }

 private:
  struct Entry {
    Mapping mapping;
    Time freed;
  };
  using List = std::list<Entry>;

  void evict_down_to(std::size_t max_bytes, List& evicted) {
    while (bytes_ > max_bytes) {
      bytes_ -= list_.back().mapping.size();
      evicted.splice(evicted.end(), list_, std::prev(list_.end()));
    }
  }

  std::mutex mutex_;
  List list_;  // The newest first.
  std::size_t bytes_ = 0;
  std::size_t max_bytes_ = std::size_t{1} << 30;
};

MappingCache& mapping_cache() { return never_destroyed<MappingCache>(); }

}  // namespace

MemoryFile::MemoryFile(FileDescriptor descriptor) {
  rlimit limit{};
  if (!descriptor || ::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  if (++open_files <= std::min<std::size_t>(limit.rlim_cur / 4, max_files))
    descriptor_ = std::move(descriptor);
  else
    --open_files;
}

MemoryFile& MemoryFile::operator=(MemoryFile other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

MemoryFile::~MemoryFile() {
  if (descriptor_) --open_files;
}

Mapping::Mapping(std::size_t bytes) : size_{mapped_size(bytes)} {
  void* wider = ::mmap(nullptr, size_ + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (wider == MAP_FAILED) throw OutOfMemory{};
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(wider) % huge_page;
  start_ = static_cast<char*>(wider) + lead;
  if (lead != 0) ::munmap(wider, lead);
  ::munmap(start_ + size_, huge_page - lead);
  ::madvise(start_, size_, MADV_HUGEPAGE);
}

Mapping::Mapping(Mapping&& other) noexcept { *this = std::move(other); }

Mapping& Mapping::operator=(Mapping&& other) noexcept {
  std::swap(file, other.file);
  std::swap(start_, other.start_);
  std::swap(size_, other.size_);
  return *this;
}

Mapping::~Mapping() {
  if (start_ != nullptr) ::munmap(start_, size_);
}

Pages::~Pages() {
  if (state <= State::exported && !forked) mapping_cache().give(std::move(mapping));
}

Pages* Pages::of(const Bytes& bytes) {
  BufferOwner* owner = bytes.owner();
  return owner != nullptr && owner->kind() == Kind::pages ? static_cast<Pages*>(owner) : nullptr;
}

Bytes bytes_in(Mapping mapping, std::size_t size) {
  char* start = mapping.start();
  return Bytes::owned_by(new Pages{std::move(mapping)}, start, size);
}

std::optional<Mapping> take_cached_mapping(std::size_t bytes) {
  return forked ? std::nullopt : mapping_cache().take(mapped_size(bytes));
}

void limit_page_cache(std::uint64_t bytes) { mapping_cache().limit(bytes); }

void clear_page_cache() { mapping_cache().release(never); }

void trim_page_cache() { mapping_cache().release(Clock::now() - std::chrono::milliseconds{250}); }

}  // namespace weft::detail
