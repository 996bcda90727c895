#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "scheduler/cluster/commands.hpp"
#include "scheduler/server/pinned_program.hpp"

namespace weft::detail::scheduler {

/// Keeps the executables of the current run and of queued clients available, even if they are rebuilt meanwhile.
class ExecutableTable {
 public:
  void hold(MemberId client, const std::string& path) { queued_.try_emplace(client, path); }
  void release(MemberId client) { queued_.erase(client); }

  /// Makes the client's executable the current one. A run of the same build as the last keeps the same file.
  void begin_run(const BeginRun& run) {
    if (std::exchange(build_, run.build) != run.build) current_.reset();
    if (run.pinning == BeginRun::Pinning::none) return;
    if (const auto held = queued_.find(run.client); held != queued_.end() && !current_)
      current_.emplace(std::move(held->second));
    if (!current_) current_.emplace(run.path);
    if (run.pinning == BeginRun::Pinning::immediately) current_->pin();
  }

  /// Pins the current executable, and returns the path that workers are to run. Empty if there is none to pin.
  [[nodiscard]] std::optional<std::string> pin_current() {
    return current_ ? std::optional{current_->pin()} : std::nullopt;
  }
  void unpin_current() { current_.reset(); }

 private:
  std::map<MemberId, PinnedProgram> queued_;
  std::string build_;  // Of the current run, or else of the last one.
  std::optional<PinnedProgram> current_;
};

}  // namespace weft::detail::scheduler
