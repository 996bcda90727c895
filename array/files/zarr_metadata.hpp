#pragma once

#include <array>

#include "array/files/codecs.hpp"
#include "array/files/document.hpp"

namespace weft::detail::arrays {

/// A chunk is decoded whole, so this bounds what metadata can make a worker allocate.
inline constexpr std::uint64_t max_zarr_chunk_bytes = std::uint64_t{8} << 30;

/// How the files of an array are named.
struct ChunkKeys {
  bool has_prefix = false;  ///< "c", as in Zarr 3.
  char separator = '.';

  [[nodiscard]] std::string of(const Shape& index) const;
};

/// The table in a shard: for each chunk, its offset and its size.
struct ShardIndex {
  Pipeline pipeline{};
  Stored type{};
  bool is_at_start = false;
};

/// What the metadata of a Zarr array says, in either version.
struct ZarrArray {
  Shape shape{};
  Shape file_shape{};  ///< Of a chunk, or of a shard of chunks.
  ChunkKeys keys{};
  std::optional<ShardIndex> shard_index{};
  Layout chunk{};
  Pipeline pipeline{};
  Decoding decoding{};
  Decoding fill_decoding{};  ///< The same, but from the type of `fill`.
  std::array<char, 8> fill{};
  const char* document = "zarr.json";  ///< The file with the metadata.
  std::uint64_t hash = 0;              ///< Of the metadata.
};

/// Nothing if the folder has no metadata. Throws Error for a group, and for what weft cannot read exactly.
[[nodiscard]] std::optional<ZarrArray> read_zarr_array(const Path& folder, bool decode_cf);

/// What a folder is to Zarr.
struct ZarrNode {
  int format = 0;  ///< 0 if it is nothing.
  bool is_group = false;
};
[[nodiscard]] ZarrNode zarr_node(const Path& folder);

// The parts of `read_zarr_array`.

/// An extension is a name, or an object with a name and a configuration.
[[nodiscard]] std::string name_in(const Json& extension);
[[nodiscard]] Shape lengths_in(const Json& list, const char* field, std::int64_t least);
/// These set `chunk`, `pipeline`, `shard_index` and the byte order, from `file_shape` and the type.
void read_codecs_2(const Json& metadata, ZarrArray& array);
void read_codecs_3(const Json& metadata, ZarrArray& array);
/// Adds what xarray would do with these attributes. `fill` is the array's fill value, if it marks missing elements.
void read_cf_attributes(const Json& attributes, std::optional<double> fill, Decoding& decoding);

}  // namespace weft::detail::arrays
