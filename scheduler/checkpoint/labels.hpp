#pragma once

#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <set>
#include <string>

#include "scheduler/checkpoint/record.hpp"

namespace weft::detail::checkpoint {

/// Knows the labels and links that a checkpoint has, by their hashes, so that no run stores one a second time. Like
/// RowIndex, it stands in for an index in the database.
class KnownNotes {
 public:
  /// Adds the notes, and returns those that were not known.
  LabelNotes add(LabelNotes notes);

 private:
  absl::flat_hash_set<std::uint64_t> hashes_;
};

/// The calls whose results must go for a run to compute the calls with these labels anew: those calls, their
/// descendants, which they would reuse, and their ancestors, without which a run would not reach them.
[[nodiscard]] absl::flat_hash_set<Key> calls_to_forget(LabelNotes notes, const std::set<std::string>& labels);

}  // namespace weft::detail::checkpoint
