#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include <weft/detail/bytes.hpp>

#include "common/base/ids.hpp"
#include "worker/gpu/device_memory.hpp"

namespace weft::detail {

/// The copies on the GPU of bytes on the host. Thread-safe.
///
/// A scattered or fetched value crosses the bus once, and not for each task that reads it. It may cross ahead of its
/// task, while the task before runs. The bytes of a value do not say which of its blocks are DeviceBuffers, so the
/// cache learns that for each function: a block is uploaded ahead once a task has asked for the block in the same
/// position.
class UploadCache {
 public:
  /// `request_prefetch` is to have `prefetch` called on another thread.
  UploadCache(gpu::DeviceMemory& memory, std::function<void()> request_prefetch)
      : memory_{memory}, request_prefetch_{std::move(request_prefetch)} {}

  /// A block with these bytes, which must never be written to.
  [[nodiscard]] gpu::BlockPtr for_reading(const Bytes& host);
  /// A block with these bytes, which is the caller's alone.
  [[nodiscard]] gpu::BlockPtr for_writing(const Bytes& host);

  /// Notes that a task of `function` is next in line, and that its inputs have these blocks. It does not block.
  void expect(FunctionId function, const std::vector<Bytes>& blocks);
  /// Uploads the expected blocks that are known to be wanted, as far as they fit under the memory limit.
  void prefetch();

  /// Forgets the bytes that nothing else holds any more.
  void sweep();

 private:
  /// A function, and the number of a block among those of a task's inputs.
  using Position = std::pair<FunctionId, std::size_t>;

  struct Entry {
    explicit Entry(Bytes bytes) : host{std::move(bytes)} {}

    const Bytes host;                     ///< Held so that its address is not reused.
    std::optional<Position> expected_at;  ///< Under the cache's lock.
    std::mutex upload_mutex;              ///< Guards the rest, and is held during the upload.
    gpu::BlockPtr block;
    bool has_readers = false;
  };
  using EntryPtr = std::shared_ptr<Entry>;

  /// The caller holds the lock.
  [[nodiscard]] const EntryPtr& entry_for(const Bytes& host);
  /// The entry for bytes that a task wants on the GPU now.
  [[nodiscard]] EntryPtr claim(const Bytes& host);
  [[nodiscard]] gpu::BlockPtr upload(const Bytes& host);

  gpu::DeviceMemory& memory_;
  std::function<void()> request_prefetch_;
  std::mutex mutex_;
  std::map<const char*, EntryPtr> entries_;
  std::vector<std::pair<Position, std::weak_ptr<Entry>>> next_inputs_;
  std::set<Position> wanted_on_gpu_;
};

}  // namespace weft::detail
