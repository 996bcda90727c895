#include "worker/gpu/memory/device_memory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>
#include <weft/detail/bytes.hpp>

#include "common/base/check.hpp"
#include "common/base/units.hpp"

namespace weft::detail::gpu {

struct Block : std::enable_shared_from_this<Block> {
  /// One stream's work on the block, which may not have run yet.
  struct Use {
    Stream stream;
    Event end;  ///< Recorded after that work, once `pins` is zero.
    int pins = 0;
    bool writes = false;
  };

  Block(DeviceMemory& owner, std::size_t bytes) : memory{owner}, size{bytes} {}
  ~Block() { memory.destroy(*this); }

  [[nodiscard]] bool pinned() const {
    return std::ranges::any_of(uses, [](const Use& use) { return use.pins > 0; });
  }

  void forget_finished_uses() {
    std::erase_if(uses,
                  [](const Use& use) { return use.pins == 0 && driver().query_event(use.end.get()) != cu::not_ready; });
  }

  /// Makes `stream` wait for the other streams' work that `access` conflicts with. Returns a CUresult.
  int order(Stream stream, Access access) {
    for (const Use& use : uses) {
      if (use.stream == stream || (!use.writes && access == Access::read)) continue;
      int status = use.pins > 0 ? driver().record_event(use.end.get(), use.stream) : cu::success;
      if (status == cu::success) status = driver().wait_for_event(stream, use.end.get(), 0);
      if (status != cu::success) return status;
    }
    return cu::success;
  }

  DeviceMemory& memory;
  const std::size_t size;

  std::mutex mutex;
  DeviceAddress address = 0;
  /// The host copy of an evicted block. Bytes are shared, so a reader can keep them after unlocking.
  std::optional<Bytes> evicted;
  std::vector<Use> uses;

  /// The block's place in `evictable_`. Guarded by DeviceMemory's mutex.
  std::optional<std::list<Block*>::iterator> lru_position;
};

BlockPin& BlockPin::operator=(BlockPin other) noexcept {
  std::swap(block_, other.block_);
  std::swap(stream_, other.stream_);
  return *this;
}

BlockPin::~BlockPin() {
  if (block_) block_->memory.unpin(block_, stream_);
}

void* BlockPin::data() const { return reinterpret_cast<void*>(block_->address); }  // NOLINT(performance-no-int-to-ptr)

DeviceMemory::DeviceMemory(const Context& context, std::uint64_t limit) : context_{context}, usage_{.limit = limit} {
  if (context.attribute(cu::attribute_has_pools) == 0) return;
  // cudaMallocAsync uses the default pool too, so tasks can reuse what weft frees. Without a release threshold, the
  // pool would return its free memory to the driver at every synchronisation.
  check(driver().default_pool(&pool_, context.device()), "finding the GPU's memory pool");
  check(driver().set_pool_attribute(pool_, cu::pool_release_threshold, &limit), "setting up the GPU's memory pool");
}

BlockPin DeviceMemory::allocate(std::size_t bytes, Stream stream) {
  context_.enter();
  const auto block = std::make_shared<Block>(*this, bytes);
  block->address = allocate_bytes(bytes, stream);
  return pin_resident(block, stream, Access::write);
}

BlockPin DeviceMemory::pin(const BlockPtr& block, Stream stream, Access access) {
  context_.enter();
  std::unique_lock lock{block->mutex};
  if (block->evicted) restore(*block, lock);
  return pin_resident(block, stream, access);
}

BlockPin DeviceMemory::duplicate(const BlockPtr& block, Stream stream) {
  const BlockPin source = pin(block, stream, Access::read);
  BlockPin copy = allocate(block->size, stream);
  check(driver().copy_on_device(copy.block()->address, block->address, block->size, stream), "copying a buffer");
  return copy;
}

BlockPtr DeviceMemory::upload(std::span<const std::byte> bytes) {
  context_.enter();
  const auto copier = copy_streams_.acquire();
  const BlockPin pin = allocate(bytes.size(), copier->stream());
  copier->upload(pin.block()->address, bytes);
  return pin.block();
}

void DeviceMemory::download(const BlockPtr& block, std::span<std::byte> to) {
  WEFT_CHECK(to.size() == block->size);
  context_.enter();
  const auto copier = copy_streams_.acquire();
  std::unique_lock lock{block->mutex};
  if (const std::optional<Bytes> bytes = block->evicted) {
    lock.unlock();
    std::memcpy(to.data(), bytes->data(), to.size());
    return;
  }
  const BlockPin pin = pin_resident(block, copier->stream(), Access::read);
  lock.unlock();
  copier->download(block->address, to);
}

void DeviceMemory::trim_pool(std::uint64_t keep, Stream stream) noexcept {
  if (!pool_) return;
  context_.enter();
  const auto pool_bytes = [this](int attribute) {
    std::uint64_t bytes = 0;
    driver().get_pool_attribute(pool_, attribute, &bytes);
    return bytes;
  };
  const std::uint64_t wanted = pool_bytes(cu::pool_used_bytes) + keep;
  if (pool_bytes(cu::pool_reserved_bytes) <= wanted) return;
  // The pool releases memory only after the host has seen its free operation complete.
  if (stream != nullptr) {
    driver().synchronize_stream(stream);
    driver().synchronize_stream(free_stream_.get());
  } else {
    driver().query_stream(free_stream_.get());
  }
  driver().trim_pool(pool_, wanted);
}

std::size_t DeviceMemory::size(const BlockPtr& block) { return block->size; }

DeviceMemory::Usage DeviceMemory::usage() const {
  const std::lock_guard lock{mutex_};
  return usage_;
}

DeviceAddress DeviceMemory::allocate_bytes(std::size_t bytes, Stream stream) {
  if (bytes == 0) return 0;
  // The bytes are counted before they are allocated, so that concurrent allocations each evict enough for themselves.
  const auto count = [&](std::uint64_t change) {
    const std::lock_guard lock{mutex_};
    usage_.on_device += change;
  };
  count(bytes);
  try {
    for (Usage now = usage(); now.on_device > now.limit && evict_one();) now = usage();
    for (bool synchronized = false;;) {
      DeviceAddress address = 0;
      const int status =
          pool_ ? driver().allocate_in_order(&address, bytes, pool_, stream) : driver().allocate(&address, bytes);
      if (status == cu::success) return address;
      if (status != cu::out_of_memory) throw cuda_error(status, "allocating memory on the GPU");
      if (evict_one()) continue;
      if (synchronized) break;
      // Memory that was freed in stream order becomes available only when its stream reaches that point.
      check(driver().synchronize_context(), "waiting for memory on the GPU");
      if (pool_) check(driver().trim_pool(pool_, 0), "trimming the GPU's memory pool");
      synchronized = true;
    }
    throw CudaError{
        cu::out_of_memory, false,
        fmt::format("the GPU has no room for {}: {} is free, running tasks hold {}, and every other buffer is "
                    "already on the host. Use smaller buffers, or fewer in one task.",
                    format_bytes(bytes), format_bytes(context_.free_bytes()), format_bytes(usage().on_device - bytes))};
  } catch (...) {
    count(-bytes);
    throw;
  }
}

// Errors are ignored here and in the other steps of freeing. They mean that the context is lost, which the next task
// will report.
void DeviceMemory::free_bytes_at(DeviceAddress address, std::size_t bytes, Stream stream) noexcept {
  if (address == 0) return;
  if (pool_) {
    driver().free_in_order(address, stream);
  } else {
    driver().synchronize_stream(stream);
    driver().free(address);
  }
  const std::lock_guard lock{mutex_};
  usage_.on_device -= bytes;
}

/// Evicts the least recently used block, or waits for another thread's eviction. Returns false if nothing can be
/// evicted.
bool DeviceMemory::evict_one() {
  std::unique_lock lock{mutex_};
  if (evictable_.empty()) {
    if (evicting_ == 0) return false;
    eviction_ended_.wait(lock);
    return true;
  }
  Block& oldest = *evictable_.front();
  evictable_.pop_front();
  oldest.lru_position.reset();
  usage_.evictable -= oldest.size;
  BlockPtr victim = oldest.weak_from_this().lock();
  if (!victim) return true;  // The block is being destroyed.
  ++evicting_;
  lock.unlock();

  std::exception_ptr failure;
  try {
    evict(*victim);
  } catch (...) {
    failure = std::current_exception();
  }
  victim.reset();  // The block's destructor takes `mutex_`.
  lock.lock();
  --evicting_;
  eviction_ended_.notify_all();
  if (failure) std::rethrow_exception(failure);
  return true;
}

void DeviceMemory::evict(Block& block) {
  const std::lock_guard block_lock{block.mutex};
  if (block.evicted || block.pinned()) return;  // Another thread has evicted or pinned the block since it was chosen.
  try {
    const auto copier = copy_streams_.acquire();
    Bytes bytes = Bytes::uninitialized(block.size);
    check(block.order(copier->stream(), Access::write), "evicting a buffer");
    copier->download(block.address, std::as_writable_bytes(std::span{bytes.data(), block.size}));
    block.evicted = std::move(bytes);
  } catch (...) {
    set_evictable(block.shared_from_this());
    throw;
  }
  block.uses.clear();
  set_unevictable(block);
  free_bytes_at(std::exchange(block.address, 0), block.size, free_stream_.get());
  const std::lock_guard lock{mutex_};
  usage_.on_host += block.size;
  ++usage_.evictions;
}

void DeviceMemory::restore(Block& block, std::unique_lock<std::mutex>& lock) {
  // Allocating may evict other blocks and take their locks, so this block's lock is released meanwhile.
  lock.unlock();
  const auto copier = copy_streams_.acquire();
  const DeviceAddress address = allocate_bytes(block.size, copier->stream());
  lock.lock();
  if (!block.evicted) return free_bytes_at(address, block.size, copier->stream());
  try {
    copier->upload(address, std::as_bytes(std::span{block.evicted->data(), block.size}));
  } catch (...) {
    free_bytes_at(address, block.size, copier->stream());
    throw;
  }
  block.address = address;
  block.evicted.reset();
  const std::lock_guard usage_lock{mutex_};
  usage_.on_host -= block.size;
}

/// Pins a block that is on the GPU. The caller holds the block's lock, or the only pointer to the block.
BlockPin DeviceMemory::pin_resident(const BlockPtr& block, Stream stream, Access access) {
  block->forget_finished_uses();
  check(block->order(stream, access), "ordering work on a buffer");
  auto use = std::ranges::find(block->uses, stream, &Block::Use::stream);
  if (use == block->uses.end()) use = block->uses.insert(use, {stream, make_event()});
  ++use->pins;
  use->writes = use->writes || access == Access::write;
  set_unevictable(*block);
  return {block, stream};
}

void DeviceMemory::unpin(const BlockPtr& block, Stream stream) noexcept {
  context_.enter();
  const std::lock_guard lock{block->mutex};
  Block::Use& use = *std::ranges::find(block->uses, stream, &Block::Use::stream);
  if (--use.pins == 0) driver().record_event(use.end.get(), stream);
  if (!block->pinned()) set_evictable(block);
}

void DeviceMemory::set_evictable(const BlockPtr& block) noexcept {
  const std::lock_guard lock{mutex_};
  if (block->lru_position || block->size == 0) return;
  block->lru_position = evictable_.insert(evictable_.end(), block.get());
  usage_.evictable += block->size;
}

void DeviceMemory::set_unevictable(Block& block) noexcept {
  const std::lock_guard lock{mutex_};
  if (!block.lru_position) return;
  evictable_.erase(*block.lru_position);
  usage_.evictable -= block.size;
  block.lru_position.reset();
}

void DeviceMemory::destroy(Block& block) noexcept {
  set_unevictable(block);
  if (block.evicted) {
    const std::lock_guard lock{mutex_};
    usage_.on_host -= block.size;
    return;
  }
  context_.enter();
  block.forget_finished_uses();
  // If one stream still uses the block, freeing it there lets that stream's next allocation reuse the memory without
  // waiting.
  Stream stream = block.uses.size() == 1 ? block.uses.front().stream : free_stream_.get();
  block.order(stream, Access::write);
  free_bytes_at(block.address, block.size, stream);
}

}  // namespace weft::detail::gpu
