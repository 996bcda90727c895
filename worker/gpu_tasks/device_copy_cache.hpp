#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include <weft/detail/bytes.hpp>

#include "common/base/ids.hpp"
#include "worker/gpu/memory/device_memory.hpp"

namespace weft::detail::gpu_tasks {

/// Caches the GPU copies of buffers in host memory. Thread-safe.
///
/// A scattered or fetched value is uploaded once, not once for each task that reads it. It may be prefetched while the
/// previous task runs. A value's bytes do not say which of its blocks are DeviceBuffers, so the cache learns that for
/// each function: it prefetches a block once an earlier task has asked for the block in the same position.
class DeviceCopyCache {
 public:
  /// `request_prefetch` must arrange for `prefetch` to be called on another thread.
  DeviceCopyCache(gpu::DeviceMemory& memory, std::function<void()> request_prefetch)
      : memory_{memory}, request_prefetch_{std::move(request_prefetch)} {}

  /// Returns a shared block with these bytes, which must never be written to.
  [[nodiscard]] gpu::BlockPtr for_reading(const Bytes& host);
  /// Returns a block with these bytes that only the caller holds.
  [[nodiscard]] gpu::BlockPtr for_writing(const Bytes& host);

  /// Notes that a task of `function` is next in line, and that its inputs have these blocks. It does not block.
  void expect(FunctionId function, const std::vector<Bytes>& blocks);
  /// Uploads the expected blocks that tasks are known to use on the GPU, as far as the memory limit allows.
  void prefetch();

  /// Drops the entries whose host bytes nothing else holds.
  void drop_unused();

 private:
  /// A function, and the index of a block among the input blocks of its task.
  using Position = std::pair<FunctionId, std::size_t>;

  struct Entry {
    explicit Entry(Bytes bytes) : host{std::move(bytes)} {}

    const Bytes host;                     ///< Held so that the address, which is the entry's key, is not reused.
    std::optional<Position> expected_at;  ///< Guarded by the cache's mutex.
    std::mutex upload_mutex;              ///< Guards the fields below, and is held during the upload.
    gpu::BlockPtr block;
    bool has_readers = false;
  };
  using EntryPtr = std::shared_ptr<Entry>;

  /// Finds or creates the entry for `host`. The caller holds `mutex_`.
  [[nodiscard]] const EntryPtr& entry_for(const Bytes& host);
  /// Returns the entry for bytes that a task needs on the GPU now, and remembers to prefetch their position.
  [[nodiscard]] EntryPtr entry_for_task(const Bytes& host);
  [[nodiscard]] gpu::BlockPtr upload(const Bytes& host);

  gpu::DeviceMemory& memory_;
  std::function<void()> request_prefetch_;
  std::mutex mutex_;
  std::map<const char*, EntryPtr> entries_;
  std::vector<std::pair<Position, std::weak_ptr<Entry>>> next_inputs_;
  std::set<Position> wanted_on_gpu_;
};

}  // namespace weft::detail::gpu_tasks
