#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/memory/mapping.hpp"

/// Tells another process of the node where to find a large block in shared memory. The block lies in a memfd. The
/// reader opens that under the owner's /proc, as only the same user can, and maps it read-only. The mapping outlives
/// the owner.
namespace weft::detail {

struct ShmHandle {
  std::int32_t pid = 0;
  std::int32_t descriptor = -1;
  std::uint64_t inode = 0;
  std::uint64_t generation = 0;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(pid, descriptor, inode, generation);
  }
};

/// A key that is equal for processes that can share memory and that have one memory limit between them. The limit
/// matters because a memfd stays charged to its creator for as long as any process maps it. Empty if this process
/// cannot tell.
[[nodiscard]] std::string shm_domain();

/// Whether `move_to_file` has work to do.
[[nodiscard]] bool is_private_mapping(const Bytes& bytes);

/// Replaces the private memory behind the bytes by a memfd, a piece at a time, while other threads may go on reading
/// them. It takes as long as a copy, and is for one thread at a time. If it fails, the bytes keep their contents.
void move_to_file(const Bytes& bytes);

/// A handle for other processes, or nothing unless the bytes lie in a memfd. It is valid for as long as the bytes are
/// held.
[[nodiscard]] std::optional<ShmHandle> export_to_shm(const Bytes& bytes);

/// Maps another process's block. Throws Error.
[[nodiscard]] Bytes import_from_shm(const ShmHandle& handle, std::size_t size);

/// A new mapping for a value. It is a memfd from the start, which saves a later copy, if this process has shared a
/// value lately and memfds get huge pages here.
[[nodiscard]] Mapping mapping_for_value(std::size_t bytes);

/// A small stretch of memory that two processes of a node both read and write. It starts out as zeros.
class SharedRegion {
 public:
  /// Throws Error.
  explicit SharedRegion(std::size_t size);
  /// Maps another process's region. Throws Error.
  SharedRegion(const ShmHandle& handle, std::size_t size);
  SharedRegion(const SharedRegion&) = delete;
  SharedRegion& operator=(const SharedRegion&) = delete;
  ~SharedRegion();

  [[nodiscard]] void* start() const { return start_; }
  /// For the process that made the region. The handle is valid for as long as this object exists.
  [[nodiscard]] ShmHandle handle() const;

 private:
  void map(int descriptor);

  MemoryFile file_;
  std::size_t size_;
  void* start_ = nullptr;
};

}  // namespace weft::detail
