#pragma once

#include "array/metadata/metadata.hpp"

namespace weft::detail::arrays {

/// Checks that the metadata of one file after another agree, and joins their coordinates along a dimension. The
/// attributes are those of the first file, without its extremes if there are others.
class JoinedMetadata {
 public:
  /// With `is_new`, the files lack the dimension, which comes first in the result. It is empty for a single file.
  JoinedMetadata(std::string path, Metadata first, std::string dimension, bool is_new);

  /// Throws Error, which names both files if they disagree, or the one whose coordinate cannot be read.
  void add(const std::string& path, const Metadata& metadata);
  [[nodiscard]] Metadata finish() &&;

 private:
  /// Returns whether the coordinate stays. Throws Error if the other file's does not go with it.
  [[nodiscard]] bool add_coordinate(const Coordinate& coordinate, const std::string& path, const Metadata& other);
  void check_packing(const std::string& path, const Attributes& attrs) const;
  void check_order(const std::string& path, const Metadata& metadata);

  std::string first_path_;
  Metadata first_;
  std::string dimension_;
  bool is_new_;
  /// Each file's part of the coordinates that lie along the dimension.
  std::map<std::string, std::vector<Coordinate>> parts_;
  std::optional<array::DateTime> last_time_;
  bool checks_order_ = true;
};

}  // namespace weft::detail::arrays
