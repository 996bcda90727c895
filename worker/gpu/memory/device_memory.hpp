#pragma once

#include <condition_variable>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>

#include "worker/gpu/driver/context.hpp"
#include "worker/gpu/memory/copy_stream.hpp"
#include "worker/gpu/memory/object_pool.hpp"

namespace weft::detail::gpu {

/// A buffer on the GPU, or on the host if it was evicted. It is freed in stream order when the last pointer to it is
/// destroyed.
struct Block;
using BlockPtr = std::shared_ptr<Block>;

enum class Access { read, write };

/// Keeps a block on the GPU, at a fixed address, for work on one stream. The pin may be destroyed as soon as that work
/// is enqueued.
class BlockPin {
 public:
  BlockPin(BlockPin&&) noexcept = default;
  BlockPin& operator=(BlockPin other) noexcept;
  ~BlockPin();

  /// Returns the device pointer, which is null for an empty block.
  [[nodiscard]] void* data() const;
  [[nodiscard]] const BlockPtr& block() const { return block_; }

 private:
  friend class DeviceMemory;
  BlockPin(BlockPtr block, Stream stream) : block_{std::move(block)}, stream_{stream} {}

  BlockPtr block_;
  Stream stream_;
};

/// Allocates blocks on a GPU. Past the memory limit, unpinned blocks are evicted to the host, least recently used
/// first. Pinned blocks may exceed the limit, and only a full GPU is an error.
///
/// Thread-safe. Calls throw CudaError, and may block for a copy. A stream that is passed in must outlive the blocks, as
/// the streams of a Device do.
class DeviceMemory {
 public:
  struct Usage {
    std::uint64_t limit = 0;
    std::uint64_t on_device = 0;
    std::uint64_t evictable = 0;  ///< The part of `on_device` that is not pinned.
    std::uint64_t on_host = 0;
    std::uint64_t evictions = 0;
  };

  DeviceMemory(const Context& context, std::uint64_t limit);

  /// Allocates an uninitialized block, pinned for writing on `stream`.
  [[nodiscard]] BlockPin allocate(std::size_t bytes, Stream stream);

  /// Pins the block, first copying it back to the GPU if it was evicted. Later work on `stream` waits for the writes
  /// already enqueued on other streams, and with `Access::write` for their reads too.
  [[nodiscard]] BlockPin pin(const BlockPtr& block, Stream stream, Access access);

  /// Returns a copy of the block, pinned for writing on `stream`.
  [[nodiscard]] BlockPin duplicate(const BlockPtr& block, Stream stream);

  /// Returns a new block that holds a copy of the host's `bytes`.
  [[nodiscard]] BlockPtr upload(std::span<const std::byte> bytes);

  /// Copies the block into `to`, which must have the same size, after the writes enqueued so far. An evicted block
  /// stays on the host.
  void download(const BlockPtr& block, std::span<std::byte> to);

  /// Returns all but `keep` bytes of the pool's free memory to the driver, for `cudaMalloc` and other processes. Unless
  /// `stream` is null, it first waits for that stream, so that the blocks freed there count too.
  void trim_pool(std::uint64_t keep, Stream stream = nullptr) noexcept;

  [[nodiscard]] static std::size_t size(const BlockPtr& block);
  [[nodiscard]] Usage usage() const;

 private:
  friend class BlockPin;
  friend struct Block;

  DeviceAddress allocate_bytes(std::size_t bytes, Stream stream);
  void free_bytes_at(DeviceAddress address, std::size_t bytes, Stream stream) noexcept;
  bool evict_one();
  void evict(Block& block);
  void restore(Block& block, std::unique_lock<std::mutex>& lock);
  BlockPin pin_resident(const BlockPtr& block, Stream stream, Access access);
  void unpin(const BlockPtr& block, Stream stream) noexcept;
  void set_evictable(const BlockPtr& block) noexcept;
  void set_unevictable(Block& block) noexcept;
  void destroy(Block& block) noexcept;

  const Context& context_;
  CUmemPoolHandle_st* pool_ = nullptr;  ///< Null if the GPU has no memory pools, as on some virtual GPUs.
  /// Blocks are freed on this stream unless exactly one other stream is using them.
  OwnedStream free_stream_ = make_stream(cu::stream_non_blocking);
  ObjectPool<CopyStream> copy_streams_{[] { return CopyStream{}; }};

  // Guards the fields below. A thread holds at most one block's mutex, and takes it before this one.
  mutable std::mutex mutex_;
  std::condition_variable eviction_ended_;
  Usage usage_;
  /// The number of evictions in progress.
  int evicting_ = 0;
  std::list<Block*> evictable_;  ///< The unpinned blocks on the GPU, least recently used first.
};

}  // namespace weft::detail::gpu
