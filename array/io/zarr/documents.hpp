#pragma once

#include <map>

#include "array/io/zarr/json.hpp"

/// The metadata that weft writes for a Zarr array.
namespace weft::detail::arrays {

/// Metadata documents, by file name.
using Documents = std::map<std::string, Json>;

struct ArrayDescription {
  Shape shape{}, chunk{};
  std::optional<DType> dtype{};     ///< Nothing for texts.
  std::vector<std::string> dims{};  ///< One for each axis, or none.
  array::Attributes attrs{};
};

[[nodiscard]] Documents documents_for(const ArrayDescription& array, int format, bool compress);
/// Writes the documents into a folder that has none yet.
void write_documents(const Path& folder, const Documents& documents);

/// The groups above an array may hold consolidated copies of its metadata, which readers trust. For arrays in `group`,
/// by name, this gives the updated text of each such file. A null document is removed.
[[nodiscard]] std::map<Path, std::string> consolidated_metadata(const Path& group, int format,
                                                                const std::map<std::string, Documents>& arrays);

}  // namespace weft::detail::arrays
