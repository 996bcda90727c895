#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "array/base/shape.hpp"

/// The interface through which tasks read an array from a file, whatever its format.
namespace weft::detail::arrays {

/// An open file or store. Each task opens its own Source, and uses it on one thread.
class Source {
 public:
  virtual ~Source() = default;
  /// Writes the box's elements to `out`: in C order, in this machine's byte order, and booleans as 0 or 1. The box is
  /// not empty, and lies within one storage chunk. A task reads a storage chunk once for each view that it has of the
  /// array.
  virtual void read(const Box& box, char* out) = 0;
};

/// The files of an array that is made of several, which follow each other along one axis. None is empty on that axis.
struct SourceParts {
  std::size_t axis = 0;
  std::vector<std::int64_t> bounds{};  ///< The start of each file, followed by the length of the axis.
  /// One for each file. A task's locator is those of the files that it reads, one after the other.
  std::vector<std::string> locators{};

  [[nodiscard]] std::size_t part_at(std::int64_t position) const;
};

/// Describes an array in a file. The client reads this from the metadata, and tasks open a Source with it.
struct SourceInfo {
  std::string format{};   ///< The name given to `register_format`.
  std::string locator{};  ///< Tells the format's opener which file to open. It is sent with every task.
  DType dtype{};
  Shape shape{};
  /// The unit in which the file is best read. A task holds about one storage chunk at a time.
  Shape storage_chunk{};
  bool is_compressed = false;  ///< Whether a part of a storage chunk costs as much to read as all of it.
  /// Set instead of `locator` for several files. It stays on the client, since there may be thousands.
  std::shared_ptr<const SourceParts> parts{};

  /// The start and length of the storage chunk that contains `position`. Storage chunks start afresh in each file.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> storage_chunk_at(std::size_t axis, std::int64_t position) const;

  template <class A>
  void serialize(A& a) {
    a(format, locator, dtype, shape, storage_chunk, is_compressed);
  }
};

using SourceOpener = std::unique_ptr<Source> (*)(const SourceInfo& info);
/// Registers a file format. Call this from a static initializer, so that workers know the format too.
bool register_format(const char* format, SourceOpener open) noexcept;
/// Opens the file with the opener that is registered for `info.format`.
[[nodiscard]] std::unique_ptr<Source> open_source(const SourceInfo& info);

}  // namespace weft::detail::arrays
