#pragma once

#include <string>
#include <vector>

#include "common/net/address.hpp"
#include "common/net/handshake.hpp"

namespace weft::detail {

/// How to reach a scheduler. As JSON, it is the scheduler file.
struct ConnectionInfo {
  Address address;
  Credentials credentials;
  std::string dashboard{};
  std::string run{};  ///< Identifies one `srun` or `mpirun`, so that its ranks ignore an earlier job's file.
  std::vector<std::string> other_hosts{};  ///< The scheduler's other addresses, for nodes that cannot reach the first.

  /// "tcp://host:port" or "tls://host:port".
  [[nodiscard]] std::string url() const;
  [[nodiscard]] std::string to_json() const;
  /// Throws Error, saying what is wrong with the text.
  [[nodiscard]] static ConnectionInfo from_json(const std::string& text);
};

/// Throws Error if the file is absent or incomplete.
[[nodiscard]] ConnectionInfo read_scheduler_file(const std::string& path);

/// Replaces the file atomically, with mode 0600. Throws Error on failure, or if the path holds something other than a
/// scheduler file.
void write_scheduler_file(const std::string& path, const ConnectionInfo& connection_info);

/// The scheduler file through which the ranks of one launch meet. Without a token, it says that rank 0 could not start.
[[nodiscard]] inline std::string file_of_run(const std::string& path, const std::string& run) {
  return path + "." + run;
}

/// Removes the file, unless a later scheduler has written it.
void remove_scheduler_file(const std::string& path, const ConnectionInfo& connection_info);

}  // namespace weft::detail
