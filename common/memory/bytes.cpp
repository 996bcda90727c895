#include <algorithm>
#include <new>

#include <weft/detail/bytes.hpp>

#include "common/base/happens_before.hpp"
#include "common/memory/device_storage.hpp"
#include "common/memory/heap_growth.hpp"
#include "common/memory/mapping.hpp"
#include "common/memory/shared_pages.hpp"

namespace weft::detail {
namespace {

// The owner of an ordinary heap buffer. The data follows this object in the same allocation.
struct alignas(16) Prefix final : BufferOwner {
  static void* operator new(std::size_t size) { return ::operator new(size); }
  static void operator delete(void* start) { ::operator delete(start); }
};

struct Placeholder final : BufferOwner {
  explicit Placeholder(std::unique_ptr<DeviceStorage> bytes) : storage{std::move(bytes)} {}
  [[nodiscard]] Kind kind() const override { return Kind::device; }

  std::unique_ptr<DeviceStorage> storage;
};

}  // namespace

BufferOwner::~BufferOwner() = default;

void Bytes::allocate(std::size_t size) {
  if (size >= huge_page) {
    std::optional<Mapping> cached = take_cached_mapping(size);
    *this = bytes_in(cached ? std::move(*cached) : Mapping{size}, size);
    return;
  }
  grow_heap_ahead(size);
  auto* start = static_cast<char*>(Prefix::operator new(sizeof(Prefix) + size));
  set_heap({start + sizeof(Prefix), size, ::new (start) Prefix});
}

Bytes Bytes::for_value(std::size_t size) {
  if (size < huge_page) return uninitialized(size);
  std::optional<Mapping> cached = take_cached_mapping(size);
  return bytes_in(cached ? std::move(*cached) : mapping_for_value(size), size);
}

void Bytes::retain() const noexcept { heap().owner->references_.fetch_add(1, std::memory_order_relaxed); }

void Bytes::release() noexcept {
  BufferOwner* owner = heap().owner;
  tsan::release(&owner->references_);
  if (owner->references_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  tsan::acquire(&owner->references_);
  delete owner;
}

bool Bytes::shared() const {
  if (!on_heap()) return false;
  if (owner()->references_.load(std::memory_order_acquire) > 1) return true;
  tsan::acquire(&owner()->references_);
  return false;
}

Bytes placeholder_for(std::unique_ptr<DeviceStorage> storage, std::size_t size) {
  auto* owner = new Placeholder{std::move(storage)};
  return Bytes::owned_by(owner, reinterpret_cast<char*>(owner), size);
}

const DeviceStorage* device_storage_of(const Bytes& bytes) {
  const BufferOwner* owner = bytes.owner();
  if (owner == nullptr || owner->kind() != BufferOwner::Kind::device) return nullptr;
  return static_cast<const Placeholder*>(owner)->storage.get();
}

bool has_device_blocks(const Value& value) {
  return std::ranges::any_of(value.blocks, [](const Bytes& block) { return device_storage_of(block) != nullptr; });
}

}  // namespace weft::detail
