#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "scheduler/core/records/checkpoint_requests.hpp"

namespace weft::detail::checkpoint {

/// The store's answers to the requests of SchedulerCore.
struct Answers {
  struct Lookup {
    scheduler::Key key;
    std::optional<scheduler::CheckpointHit> found{};
    std::uint32_t source = 0;  ///< The id of the Source that made the result, if one was found.
  };
  struct Load {
    scheduler::CheckpointRequests::Load order;
    std::optional<Value> value;  ///< Empty if the value is missing or damaged.
  };
  struct Save {
    scheduler::Key key;
    bool kept;  ///< False if the value could not be written.
  };

  std::vector<Lookup> lookups;
  std::vector<Load> loads;
  std::vector<Save> saves;  ///< Only the saves of large values are answered.
  std::vector<std::string> warnings;

  /// Moves all of `other`'s answers to the end of these. Returns false if there were none.
  bool take_from(Answers& other) {
    const std::size_t count = move_all(other.lookups, lookups) + move_all(other.loads, loads) +
                              move_all(other.saves, saves) + move_all(other.warnings, warnings);
    return count > 0;
  }

 private:
  template <class T>
  static std::size_t move_all(std::vector<T>& from, std::vector<T>& to) {
    const std::size_t count = from.size();
    if (to.empty()) std::swap(from, to);
    for (T& item : from) to.push_back(std::move(item));
    from.clear();
    return count;
  }
};

/// A checkpoint's totals, for the status and for warnings.
struct Stats {
  std::uint64_t results = 0;  ///< Results on the disk, including those of earlier runs.
  std::uint64_t bytes = 0;
  std::uint64_t unwritten = 0;  ///< Results that have been submitted but not committed.
  std::uint64_t dropped = 0;    ///< Results that could not be written and have been discarded.
  std::string problem{};        ///< Why writes are failing or have failed. Empty if all is well.
};

}  // namespace weft::detail::checkpoint
