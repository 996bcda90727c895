#pragma once

#include <weft/array/array.hpp>

#include "array/io/netcdf/stored_variable.hpp"

namespace weft::detail::arrays {

struct JoinAxis {
  std::size_t number = 0;
  bool is_new = false;  ///< Whether it is a first axis that the files lack, on which each has one position.
};

/// Collects the same variable of one file after another, and makes an array of them.
class JoinedFiles {
 public:
  explicit JoinedFiles(JoinAxis axis) : axis_{axis} {}

  /// Throws Error, which names both files, if the shape or the type does not go with the first file's.
  void add(StoredVariable variable);
  /// `chunks` is the user's argument.
  [[nodiscard]] array::Array to_array(const Shape& chunks) const;

 private:
  [[nodiscard]] Shape with_join_axis(Shape shape, std::int64_t length) const;
  [[nodiscard]] Shape storage_chunk() const;

  JoinAxis axis_;
  std::vector<StoredVariable> variables_;
  DType dtype_{};
};

/// Throws an Error which says that the file `path` cannot be joined to `first`, and why.
[[noreturn]] void fail_to_join(const std::string& path, const std::string& first, const std::string& reason,
                               const char* fix = "Leave it out, or open the two apart");

}  // namespace weft::detail::arrays
