#include "transfer/push_ring.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

namespace weft::detail::transfer {
namespace {

constexpr std::size_t capacity = std::size_t{64} << 10;
constexpr std::size_t cache_line = 64;

struct EntryHeader {
  TaskId id;
  std::uint64_t size;
};

}  // namespace

// The writer stores `written` and then loads `wants_wakeup`, and the reader does the opposite. Both are sequentially
// consistent, so one of the two sees the other's store.
struct PushRing::Shared {
  alignas(cache_line) std::atomic<std::uint64_t> written;
  alignas(cache_line) std::atomic<std::uint64_t> read;
  alignas(cache_line) std::atomic<bool> wants_wakeup;
  alignas(cache_line) char bytes[capacity];
};

PushRing::PushRing() : region_{sizeof(Shared)} { request_wakeup(true); }

PushRing::PushRing(const ShmHandle& handle) : region_{handle, sizeof(Shared)} {}

void PushRing::copy_in(const void* source, std::size_t size) {
  const std::size_t offset = position_ % capacity;
  const std::size_t before_end = std::min(size, capacity - offset);
  std::memcpy(shared().bytes + offset, source, before_end);
  std::memcpy(shared().bytes, static_cast<const char*>(source) + before_end, size - before_end);
  position_ += size;
}

void PushRing::copy_out(void* target, std::size_t size) {
  const std::size_t offset = position_ % capacity;
  const std::size_t before_end = std::min(size, capacity - offset);
  std::memcpy(target, shared().bytes + offset, before_end);
  std::memcpy(static_cast<char*>(target) + before_end, shared().bytes, size - before_end);
  position_ += size;
}

bool PushRing::write(TaskId id, std::string_view value) {
  const EntryHeader header{id, value.size()};
  const std::uint64_t end = position_ + sizeof header + value.size();
  if (end - seen_read_ > capacity) seen_read_ = shared().read.load(std::memory_order_acquire);
  if (end - seen_read_ > capacity) return false;
  copy_in(&header, sizeof header);
  copy_in(value.data(), value.size());
  shared().written = position_;
  return true;
}

bool PushRing::take_wakeup_request() { return shared().wants_wakeup && shared().wants_wakeup.exchange(false); }

bool PushRing::empty() const { return shared().written == position_; }

void PushRing::read_all(const Receive& receive) {
  const std::uint64_t end = shared().written;
  if (end == position_) return;
  while (position_ < end && end - position_ <= capacity) {
    EntryHeader header{};
    copy_out(&header, sizeof header);
    // Only a stray write by a task can make an entry invalid. The scheduler delivers what is skipped.
    if (header.size > capacity || position_ + header.size > end) break;
    char short_value[Bytes::inline_capacity];
    Bytes value = header.size > sizeof short_value ? Bytes::uninitialized(header.size) : Bytes{};
    copy_out(value.on_heap() ? value.data() : short_value, header.size);
    receive(header.id, value.on_heap() ? std::move(value) : Bytes{short_value, header.size});
  }
  shared().read.store(position_ = end, std::memory_order_release);
}

void PushRing::request_wakeup(bool wanted) {
  if (shared().wants_wakeup != wanted) shared().wants_wakeup = wanted;
}

}  // namespace weft::detail::transfer
