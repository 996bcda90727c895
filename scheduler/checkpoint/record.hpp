#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "scheduler/core/records/checkpoint_requests.hpp"

namespace weft::detail::checkpoint {

using scheduler::Key;
using scheduler::LabelNotes;

/// A result's row number. Rows count from 1 in the order of saving, so that the database only grows at its end.
using Row = std::uint32_t;

/// A value of at least this size is stored in a file of its own, and not in the database.
inline constexpr std::uint64_t min_file_value_bytes = std::uint64_t{64} << 10;

/// What produced some results: one function in one build. It is a row of the table `sources`.
struct Source {
  FunctionId function{};
  std::string name{};
  std::string layout{};  ///< Describes the types of its parameters and result. Empty if they are not known.
  std::string build{};
  std::uint64_t results = 0;
  std::uint64_t bytes = 0;
  std::int64_t last_saved = 0;  ///< Unix time.
};

/// One saved result.
struct Record {
  Row row = 0;
  std::uint32_t source = 0;  ///< The id of its Source.
  Key key{};
  std::uint64_t size = 0;
  std::uint64_t checksum = 0;
  std::vector<std::uint64_t> blocks{};  ///< The sizes of the value's blocks. The rest of `size` is its head.
  Value value{};                        ///< Empty unless the function that gives the record says otherwise.

  [[nodiscard]] bool has_file() const { return size >= min_file_value_bytes; }
  /// Sets `checksum` and `blocks` from `value`.
  void compute_checksum();
  /// Allocates a value with the record's head and block sizes, to read into. It is empty if `blocks` exceed `size`.
  [[nodiscard]] Value allocate_value() const;
  /// Whether `candidate` has the record's size and checksum.
  [[nodiscard]] bool matches(const Value& candidate) const;
};

/// Calls `visit` with the head, then with each block.
template <class MaybeConstValue, class Visit>
void for_each_part(MaybeConstValue& value, Visit visit) {
  visit(value.head);
  for (auto& block : value.blocks) visit(block);
}

}  // namespace weft::detail::checkpoint
