#pragma once

#include <set>
#include <string>

#include "spill/folder.hpp"
#include "worker/supervisor/control_block.hpp"

namespace weft::detail::supervisor {

/// On destruction, removes the spill files that killed workers left behind. A worker removes those of its predecessor
/// when it starts, but the last one has no successor.
class SpillCleaner {
 public:
  SpillCleaner() = default;
  SpillCleaner(const SpillCleaner&) = delete;
  SpillCleaner& operator=(const SpillCleaner&) = delete;
  ~SpillCleaner() {
    for (const std::string& directory : directories_) spill::remove_stale_folders(directory);
  }

  /// Remembers where a worker has spilled, if it has.
  void record(const ControlBlock& block) {
    if (block.has_spilled != 0 && !block.local_directory.view().empty())
      directories_.emplace(block.local_directory.view());
  }

 private:
  std::set<std::string> directories_;
};

}  // namespace weft::detail::supervisor
