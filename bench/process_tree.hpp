#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace bench {

struct ProcessState {
  pid_t pid = 0;
  pid_t parent = 0;
  long threads = 0;
  std::uint64_t resident_bytes = 0;
};

/// Reads /proc. Returns nothing if the process has ended, even if its parent has not yet reaped it.
[[nodiscard]] std::optional<ProcessState> process_state(pid_t pid);

/// The state of `root`, followed by those of its living descendants.
[[nodiscard]] std::vector<ProcessState> process_tree(pid_t root);

struct Usage {
  std::uint64_t resident_bytes = 0;  ///< Shared pages count once for each process.
  long threads = 0;
  long processes = 0;
};

/// The sums over `process_tree(root)`.
[[nodiscard]] Usage tree_usage(pid_t root);

}  // namespace bench
