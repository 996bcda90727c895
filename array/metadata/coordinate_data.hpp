#pragma once

#include <mutex>

#include "array/metadata/coordinate.hpp"

namespace weft::detail::arrays {

/// All the values of a coordinate, as they were given or as they lie in a file. Selections of them share this.
struct CoordinateStorage {
  StoredValues stored{};
  std::optional<CoordinateValues> in_memory{};

  /// A hash of the values, which `same_labels` computes at most once.
  mutable std::mutex mutex{};
  mutable std::optional<std::uint64_t> hash{};
};

/// What a Coordinate refers to: a selection of stored values.
struct CoordinateData {
  std::string name{};
  std::vector<std::string> dims{};
  std::shared_ptr<const Attributes> attrs{};
  std::optional<Coordinate> bounds{};
  bool is_group_labels = false;

  std::shared_ptr<const CoordinateStorage> storage{};
  std::vector<Positions> positions{};  ///< What is selected of each stored axis.
  Shape stored_axes{};                 ///< The stored axis of each dimension. Each other axis has one position.
};

struct CoordinateAccess {
  static const CoordinateData& data(const Coordinate& coordinate) { return *coordinate.data_; }
  static Coordinate make(CoordinateData data) {
    return Coordinate{std::make_shared<const CoordinateData>(std::move(data))};
  }
};

/// Whether the coordinate is all of its storage, in the stored order.
[[nodiscard]] bool is_whole_storage(const CoordinateData& data);

}  // namespace weft::detail::arrays
