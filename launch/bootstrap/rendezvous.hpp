#pragma once

#include <optional>
#include <string>

#include "common/base/time.hpp"
#include "common/slurm/launch_info.hpp"

namespace weft::detail::launch {

/// How the ranks of one launch learn whether rank 0 has started its scheduler: through a file that is named for the
/// launch. It holds the scheduler's address, or the reason why there will be none.
class Rendezvous {
 public:
  /// Why a rank ends without having joined.
  struct Failure {
    std::string reason;
    /// Zero if the fault is rank 0's, so that the launcher ends with the status of that rank.
    int exit_status;
  };

  /// `launch_info` must outlive this object.
  Rendezvous(const slurm::LaunchInfo& launch_info, const std::string& scheduler_file);

  [[nodiscard]] const std::string& file() const { return file_; }

  /// Tells the waiting ranks, and any that start later, why no scheduler will come.
  void announce_failure(const std::string& reason) const;

  /// Blocks until rank 0 has written its scheduler's address, and then returns nothing. Gives up at `timeout`, or as
  /// soon as rank 0 is known to have failed, to have ended, or to be unable to write the file.
  [[nodiscard]] std::optional<Failure> await_scheduler(Duration timeout) const;

 private:
  /// Nothing if the file is absent, an empty text if it names a scheduler, and otherwise the announced reason.
  [[nodiscard]] std::optional<std::string> read() const;

  const slurm::LaunchInfo& launch_info_;
  std::string file_;
};

}  // namespace weft::detail::launch
