#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "array/io/layout.hpp"

namespace weft::detail::arrays {

/// Decodes the output of one codec, and returns how many bytes of `out` it filled. Throws Error if `in` is damaged or
/// would overfill `out`.
using Decoder = std::function<std::size_t(std::string_view in, std::span<char> out)>;

/// These return the decoder of a compressor or of a checksum, by its name in numcodecs. The decoder is empty for an
/// unknown name.
[[nodiscard]] Decoder decompressor(std::string_view name);
[[nodiscard]] Decoder checksum_verifier(std::string_view name, bool is_at_start);

// The filters of numcodecs. Each decodes elements of `from` to elements of `to`.
[[nodiscard]] Decoder cast_filter(StoredType from, StoredType to);
[[nodiscard]] Decoder delta_filter(StoredType from, StoredType to);
[[nodiscard]] Decoder scale_filter(StoredType from, StoredType to, double scale, double offset);
[[nodiscard]] Decoder shuffle_filter(std::size_t width);
[[nodiscard]] Decoder packbits_filter();

/// Writes the bytes as one zstd frame with a checksum.
void write_zstd(const File& file, std::string_view bytes);
inline constexpr int zstd_level = 1;

}  // namespace weft::detail::arrays
