#pragma once

#include <array>
#include <optional>
#include <string>

#include <weft/array/metadata.hpp>

#include "array/io/zarr/codec_pipeline.hpp"

namespace weft::detail::arrays {

/// The largest decoded chunk. A chunk is decoded whole, so this limit bounds the memory that metadata can make a worker
/// allocate.
inline constexpr std::uint64_t max_zarr_chunk_bytes = std::uint64_t{8} << 30;

/// How the chunk files of an array are named.
struct ChunkKeys {
  bool has_prefix = false;  ///< Whether keys start with "c", as by default in Zarr 3.
  char separator = '.';

  [[nodiscard]] std::string of(const Shape& index) const {
    std::string key = has_prefix ? "c" : "";
    for (const std::int64_t number : index) {
      if (!key.empty()) key += separator;
      key += std::to_string(number);
    }
    return key.empty() ? "0" : key;
  }
};

/// How to read the table in a shard, which lists the offset and the size of each chunk.
struct ShardIndex {
  CodecPipeline pipeline{};
  StoredType type{};
  bool is_at_start = false;
};

/// What the metadata of a Zarr array says, in either version.
struct ZarrArray {
  Shape shape{};
  Shape file_shape{};  ///< The shape that one file covers: a chunk, or a shard of chunks.
  ChunkKeys keys{};
  std::optional<ShardIndex> shard_index{};
  StorageLayout chunk{};
  CodecPipeline pipeline{};
  ElementDecoding decoding{};
  ElementDecoding fill_decoding{};  ///< Like `decoding`, but for the type in which `fill` is held.
  /// The fill value, as one stored element.
  std::array<char, 8> fill{};
  std::string fill_text{};
  std::vector<std::string> dims{};  ///< One for each axis, or none.
  array::Attributes attrs{};
  const char* document = "zarr.json";  ///< The name of the file with the metadata.
  std::uint64_t hash = 0;              ///< A hash of the metadata's text.

  /// Whether the elements are texts; see texts.hpp.
  [[nodiscard]] bool is_text() const {
    return std::string_view{"STU"}.find(decoding.type.kind) != std::string_view::npos;
  }
};

}  // namespace weft::detail::arrays
