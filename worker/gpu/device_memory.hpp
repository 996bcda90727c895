#pragma once

#include <condition_variable>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>

#include "worker/gpu/context.hpp"
#include "worker/gpu/copy_lane.hpp"
#include "worker/gpu/recycler.hpp"

namespace weft::detail::gpu {

/// Bytes that are on the card, or on the host if they were evicted. They are freed, in stream order, with the last
/// pointer to them.
struct Block;
using BlockPtr = std::shared_ptr<Block>;

enum class Access { read, write };

/// Keeps a block on the card, at one address, for work on one stream. It may end as soon as that work is enqueued.
class Pin {
 public:
  Pin(Pin&&) noexcept = default;
  Pin& operator=(Pin other) noexcept;
  ~Pin();

  /// A device pointer; null for an empty block.
  [[nodiscard]] void* data() const;
  [[nodiscard]] const BlockPtr& block() const { return block_; }

 private:
  friend class DeviceMemory;
  Pin(BlockPtr block, Stream stream) : block_{std::move(block)}, stream_{stream} {}

  BlockPtr block_;
  Stream stream_;
};

/// The card's blocks. Past the limit, those not pinned go to the host, the least recently used first. Pinned blocks
/// may exceed the limit: only a full card is an error. Thread-safe. Calls throw CudaError, and may block for a copy.
/// The streams passed in must last as long as the blocks do, as a Device's do.
class DeviceMemory {
 public:
  struct Usage {
    std::uint64_t limit = 0;
    std::uint64_t on_card = 0;
    std::uint64_t evictable = 0;  ///< The part of `on_card` that is not pinned.
    std::uint64_t on_host = 0;
    std::uint64_t evictions = 0;
  };

  DeviceMemory(const Context& context, std::uint64_t limit);

  /// A new block, not zeroed, pinned for writing on `stream`.
  [[nodiscard]] Pin allocate(std::size_t bytes, Stream stream);

  /// Brings the block back if it was evicted. Later work on `stream` comes after the writes enqueued so far on
  /// other streams, and for `Access::write` after their reads too.
  [[nodiscard]] Pin pin(const BlockPtr& block, Stream stream, Access access);

  /// A new block with the same bytes, pinned for writing on `stream`.
  [[nodiscard]] Pin duplicate(const BlockPtr& block, Stream stream);

  /// A new block with these bytes.
  [[nodiscard]] BlockPtr upload(std::span<const std::byte> bytes);

  /// Copies the block's bytes, after the writes enqueued so far, into `to`, which has its size. An evicted block is
  /// read where it is.
  void download(const BlockPtr& block, std::span<std::byte> to);

  /// The pool keeps what blocks free, for the next ones. This gives all but `keep` bytes of that back to the driver,
  /// for `cudaMalloc` and other processes. To do so it waits for `stream`, unless that is null, since its frees count
  /// too.
  void release_spare(std::uint64_t keep, Stream stream = nullptr) noexcept;

  [[nodiscard]] static std::size_t size(const BlockPtr& block);
  [[nodiscard]] Usage usage() const;

 private:
  friend class Pin;
  friend struct Block;

  DeviceAddress obtain(std::size_t bytes, Stream stream);
  void give_back(DeviceAddress address, std::size_t bytes, Stream stream) noexcept;
  bool evict_one();
  void evict(Block& block);
  void restore(Block& block, std::unique_lock<std::mutex>& lock);
  Pin pin_resident(const BlockPtr& block, Stream stream, Access access);
  void unpin(const BlockPtr& block, Stream stream) noexcept;
  void set_evictable(const BlockPtr& block) noexcept;
  void set_unevictable(Block& block) noexcept;
  void destroy(Block& block) noexcept;

  const Context& context_;
  CUmemPoolHandle_st* pool_ = nullptr;  ///< Null where the card has none, as on some virtual GPUs.
  OwnedStream frees_ = make_stream(cu::stream_non_blocking);
  Recycler<CopyLane> lanes_{[] { return CopyLane{}; }};

  // A thread holds at most one block's lock, and takes that before this one.
  mutable std::mutex mutex_;
  std::condition_variable eviction_ended_;
  Usage usage_;
  int evicting_ = 0;
  std::list<Block*> evictable_;  ///< The least recently used first.
};

}  // namespace weft::detail::gpu
