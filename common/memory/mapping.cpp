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

// False while another process maps it.
bool start_new_edition(const Mapping& mapping) {
  if (!mapping.file) return true;
  if (::flock(mapping.file.get(), LOCK_EX | LOCK_NB) != 0) return false;
  ++mapping.edition();
  ::flock(mapping.file.get(), LOCK_UN);
  return true;
}

// Faulting fresh pages in costs more than moving their bytes over a network, so the last few mappings are kept.
// Those that go are unmapped after the lock is released.
class Spares {
 public:
  Spares() {
    ::pthread_atfork(nullptr, nullptr, [] { forked = true; });
  }

  std::optional<Mapping> take(std::size_t size) {
    List gone;
    const std::lock_guard lock{mutex_};
    for (auto spare = list_.begin(); spare != list_.end(); ++spare) {
      const std::size_t own_size = spare->mapping.size();
      if (own_size < size || own_size > size + size / 16 || !start_new_edition(spare->mapping)) continue;
      bytes_ -= own_size;
      gone.splice(gone.end(), list_, spare);
      return std::move(gone.back().mapping);
    }
    shed(bytes_ - std::min(bytes_, size), gone);  // Spares must not add to the peak.
    return std::nullopt;
  }

  void give(Mapping mapping) {
    List gone;
    const std::lock_guard lock{mutex_};
    if (mapping.size() > max_bytes_) return;
    bytes_ += mapping.size();
    list_.push_front({std::move(mapping), Clock::now()});
    shed(max_bytes_, gone);
  }

  void limit(std::size_t bytes) {
    List gone;
    const std::lock_guard lock{mutex_};
    shed(max_bytes_ = bytes, gone);
  }

  void release(Time freed_until) {
    List gone;
    const std::lock_guard lock{mutex_};
    while (!list_.empty() && list_.back().freed <= freed_until) shed(bytes_ - 1, gone);
  }

 private:
  struct Spare {
    Mapping mapping;
    Time freed;
  };
  using List = std::list<Spare>;

  void shed(std::size_t max_bytes, List& gone) {
    while (bytes_ > max_bytes) {
      bytes_ -= list_.back().mapping.size();
      gone.splice(gone.end(), list_, std::prev(list_.end()));
    }
  }

  std::mutex mutex_;
  List list_;  // The newest first.
  std::size_t bytes_ = 0;
  std::size_t max_bytes_ = std::size_t{1} << 30;
};

Spares& spares() {
  static auto* const instance = new Spares;
  return *instance;
}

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
  if (state <= State::lent && !forked) spares().give(std::move(mapping));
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
  return forked ? std::nullopt : spares().take(mapped_size(bytes));
}

void limit_page_cache(std::uint64_t bytes) { spares().limit(bytes); }

void clear_page_cache() { spares().release(never); }

void trim_page_cache() { spares().release(Clock::now() - std::chrono::milliseconds{250}); }

}  // namespace weft::detail
