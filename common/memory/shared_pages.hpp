#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/memory/mapping.hpp"

/// Lends long runs of bytes to other processes of the node, through a file in memory that has no name. A borrower opens
/// it under the lender's /proc, as only the same user can, and maps it read-only. It outlives the lender.
namespace weft::detail {

struct ShmHandle {
  std::int32_t pid = 0;
  std::int32_t descriptor = -1;
  std::uint64_t inode = 0;
  std::uint64_t edition = 0;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(pid, descriptor, inode, edition);
  }
};

/// Equal for the processes that can lend to each other, and that share one memory limit, since a file stays charged to
/// its maker for as long as anyone maps it. Empty if this process cannot tell.
[[nodiscard]] std::string shm_domain();

/// Whether `move_to_file` has work to do.
[[nodiscard]] bool is_private_mapping(const Bytes& bytes);

/// Puts a file in the place of private memory, a piece at a time, while other threads may go on reading it. It takes
/// as long as a copy, and is for one thread at a time. The bytes stay as they are if it fails.
void move_to_file(const Bytes& bytes);

/// Nothing unless they lie in a file. The loan can be taken up for as long as the bytes are held.
[[nodiscard]] std::optional<ShmHandle> lend(const Bytes& bytes);

/// Throws Error.
[[nodiscard]] Bytes borrow(const ShmHandle& loan, std::size_t size);

/// In a file from the start if this process has lent bytes lately, and if that costs no more than private memory.
[[nodiscard]] Mapping mapping_for_value(std::size_t bytes);

}  // namespace weft::detail
