#include "worker/gpu/device_memory.hpp"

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
    Event end;  ///< Follows that work, once `pins` is zero.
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
  std::optional<Bytes> evicted;  ///< Copies share the bytes, so a reader needs no lock while it copies them.
  std::vector<Use> uses;

  std::optional<std::list<Block*>::iterator> place;  ///< Under the memory's lock.
};

Pin& Pin::operator=(Pin other) noexcept {
  std::swap(block_, other.block_);
  std::swap(stream_, other.stream_);
  return *this;
}

Pin::~Pin() {
  if (block_) block_->memory.unpin(block_, stream_);
}

void* Pin::data() const { return reinterpret_cast<void*>(block_->address); }  // NOLINT(performance-no-int-to-ptr)

DeviceMemory::DeviceMemory(const Context& context, std::uint64_t limit) : context_{context}, usage_{.limit = limit} {
  if (context.attribute(cu::attribute_has_pools) == 0) return;
  // The default pool is also cudaMallocAsync's, so tasks reuse what we free. Left alone, it would return its spare
  // memory to the driver at every synchronisation.
  check(driver().default_pool(&pool_, context.device()), "finding the card's memory pool");
  check(driver().set_pool_attribute(pool_, cu::pool_release_threshold, &limit), "setting up the card's memory pool");
}

Pin DeviceMemory::allocate(std::size_t bytes, Stream stream) {
  context_.enter();
  const auto block = std::make_shared<Block>(*this, bytes);
  block->address = obtain(bytes, stream);
  return pin_resident(block, stream, Access::write);
}

Pin DeviceMemory::pin(const BlockPtr& block, Stream stream, Access access) {
  context_.enter();
  std::unique_lock lock{block->mutex};
  if (block->evicted) restore(*block, lock);
  return pin_resident(block, stream, access);
}

Pin DeviceMemory::duplicate(const BlockPtr& block, Stream stream) {
  const Pin source = pin(block, stream, Access::read);
  Pin copy = allocate(block->size, stream);
  check(driver().copy_on_device(copy.block()->address, block->address, block->size, stream), "copying a buffer");
  return copy;
}

BlockPtr DeviceMemory::upload(std::span<const std::byte> bytes) {
  context_.enter();
  const auto lane = lanes_.borrow();
  const Pin pin = allocate(bytes.size(), lane->stream());
  lane->upload(pin.block()->address, bytes);
  return pin.block();
}

void DeviceMemory::download(const BlockPtr& block, std::span<std::byte> to) {
  WEFT_CHECK(to.size() == block->size);
  context_.enter();
  const auto lane = lanes_.borrow();
  std::unique_lock lock{block->mutex};
  if (const std::optional<Bytes> bytes = block->evicted) {
    lock.unlock();
    std::memcpy(to.data(), bytes->data(), to.size());
    return;
  }
  const Pin pin = pin_resident(block, lane->stream(), Access::read);
  lock.unlock();
  lane->download(block->address, to);
}

void DeviceMemory::release_spare(std::uint64_t keep, Stream stream) noexcept {
  if (!pool_) return;
  context_.enter();
  const auto pool_bytes = [this](int attribute) {
    std::uint64_t bytes = 0;
    driver().get_pool_attribute(pool_, attribute, &bytes);
    return bytes;
  };
  const std::uint64_t wanted = pool_bytes(cu::pool_used_bytes) + keep;
  if (pool_bytes(cu::pool_reserved_bytes) <= wanted) return;
  // The pool releases only memory whose free the host has seen to be done.
  if (stream != nullptr) {
    driver().synchronize_stream(stream);
    driver().synchronize_stream(frees_.get());
  } else {
    driver().query_stream(frees_.get());
  }
  driver().trim_pool(pool_, wanted);
}

std::size_t DeviceMemory::size(const BlockPtr& block) { return block->size; }

DeviceMemory::Usage DeviceMemory::usage() const {
  const std::lock_guard lock{mutex_};
  return usage_;
}

DeviceAddress DeviceMemory::obtain(std::size_t bytes, Stream stream) {
  if (bytes == 0) return 0;
  // Counted first, so that threads that allocate at once each make their own room.
  const auto count = [&](std::uint64_t change) {
    const std::lock_guard lock{mutex_};
    usage_.on_card += change;
  };
  count(bytes);
  try {
    for (Usage now = usage(); now.on_card > now.limit && evict_one();) now = usage();
    for (bool settled = false;;) {
      DeviceAddress address = 0;
      const int status =
          pool_ ? driver().allocate_in_order(&address, bytes, pool_, stream) : driver().allocate(&address, bytes);
      if (status == cu::success) return address;
      if (status != cu::out_of_memory) throw cuda_error(status, "allocating memory on the card");
      if (evict_one()) continue;
      if (settled) break;
      // What is freed in stream order is not free until its stream gets there.
      check(driver().synchronize_context(), "waiting for memory on the card");
      if (pool_) check(driver().trim_pool(pool_, 0), "trimming the card's memory pool");
      settled = true;
    }
    throw CudaError{
        cu::out_of_memory, false,
        fmt::format("the GPU has no room for {}: {} is free, running tasks hold {}, and every other buffer is "
                    "already on the host. Use smaller buffers, or fewer in one task.",
                    format_bytes(bytes), format_bytes(context_.free_bytes()), format_bytes(usage().on_card - bytes))};
  } catch (...) {
    count(-bytes);
    throw;
  }
}

// Errors are dropped here and in the other steps of releasing: the context is lost, and the next task will say so.
void DeviceMemory::give_back(DeviceAddress address, std::size_t bytes, Stream stream) noexcept {
  if (address == 0) return;
  if (pool_) {
    driver().free_in_order(address, stream);
  } else {
    driver().synchronize_stream(stream);
    driver().free(address);
  }
  const std::lock_guard lock{mutex_};
  usage_.on_card -= bytes;
}

/// False if there is no room to be had. True may only mean that another thread has made some.
bool DeviceMemory::evict_one() {
  std::unique_lock lock{mutex_};
  if (evictable_.empty()) {
    if (evicting_ == 0) return false;
    eviction_ended_.wait(lock);
    return true;
  }
  Block& oldest = *evictable_.front();
  evictable_.pop_front();
  oldest.place.reset();
  usage_.evictable -= oldest.size;
  BlockPtr victim = oldest.weak_from_this().lock();
  if (!victim) return true;  // It is being destroyed.
  ++evicting_;
  lock.unlock();

  std::exception_ptr failure;
  try {
    evict(*victim);
  } catch (...) {
    failure = std::current_exception();
  }
  victim.reset();  // Its destructor takes the lock.
  lock.lock();
  --evicting_;
  eviction_ended_.notify_all();
  if (failure) std::rethrow_exception(failure);
  return true;
}

void DeviceMemory::evict(Block& block) {
  const std::lock_guard block_lock{block.mutex};
  if (block.evicted || block.pinned()) return;  // Someone came between its choice and this lock.
  try {
    const auto lane = lanes_.borrow();
    Bytes bytes = Bytes::uninitialized(block.size);
    check(block.order(lane->stream(), Access::write), "evicting a buffer");
    lane->download(block.address, std::as_writable_bytes(std::span{bytes.data(), block.size}));
    block.evicted = std::move(bytes);
  } catch (...) {
    set_evictable(block.shared_from_this());
    throw;
  }
  block.uses.clear();
  set_unevictable(block);
  give_back(std::exchange(block.address, 0), block.size, frees_.get());
  const std::lock_guard lock{mutex_};
  usage_.on_host += block.size;
  ++usage_.evictions;
}

void DeviceMemory::restore(Block& block, std::unique_lock<std::mutex>& lock) {
  // Making room takes other blocks' locks, so this one's is let go meanwhile.
  lock.unlock();
  const auto lane = lanes_.borrow();
  const DeviceAddress address = obtain(block.size, lane->stream());
  lock.lock();
  if (!block.evicted) return give_back(address, block.size, lane->stream());
  try {
    lane->upload(address, std::as_bytes(std::span{block.evicted->data(), block.size}));
  } catch (...) {
    give_back(address, block.size, lane->stream());
    throw;
  }
  block.address = address;
  block.evicted.reset();
  const std::lock_guard usage_lock{mutex_};
  usage_.on_host -= block.size;
}

/// The caller holds the block's lock, or its only pointer.
Pin DeviceMemory::pin_resident(const BlockPtr& block, Stream stream, Access access) {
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
  if (block->place || block->size == 0) return;
  block->place = evictable_.insert(evictable_.end(), block.get());
  usage_.evictable += block->size;
}

void DeviceMemory::set_unevictable(Block& block) noexcept {
  const std::lock_guard lock{mutex_};
  if (!block.place) return;
  evictable_.erase(*block.place);
  usage_.evictable -= block.size;
  block.place.reset();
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
  // On the stream that is still using it, the memory is ready for that stream's next allocation with no wait.
  Stream stream = block.uses.size() == 1 ? block.uses.front().stream : frees_.get();
  block.order(stream, Access::write);
  give_back(block.address, block.size, stream);
}

}  // namespace weft::detail::gpu
