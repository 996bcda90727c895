#pragma once

#include "array/io/zarr/chunk_files.hpp"
#include "array/io/zarr/json.hpp"

/// Zarr arrays of texts, which weft reads and writes only as coordinates. Their StoredType has NumPy's kind: 'S' for
/// bytes and 'U' for UTF-32, both padded with zeros, and 'T' for UTF-8 of any length.
namespace weft::detail::arrays {

/// The type for the metadata's `dtype` or `data_type`, if that is one of texts. For 'T' the width is an upper bound of
/// the average, which depends on the number of texts in a chunk.
[[nodiscard]] std::optional<StoredType> text_type(const Json& type, std::int64_t chunk_size);

/// Reads a box that lies within one chunk.
[[nodiscard]] std::vector<std::string> read_texts(ChunkFiles& files, ZarrArray& array, const Box& box);

/// A chunk as the codec vlen-utf8 encodes it.
[[nodiscard]] std::string encode_texts(const std::vector<std::string>& texts);

}  // namespace weft::detail::arrays
