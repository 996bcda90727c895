#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "array/files/layout.hpp"

namespace weft::detail::arrays {

/// Undoes one codec. Returns how much of `out` it filled. Throws Error if `in` is damaged or would overfill `out`.
using Decoder = std::function<std::size_t(std::string_view in, std::span<char> out)>;

/// The decoder of a compressor, or of a checksum at either end, by its name in numcodecs. Empty for any other name.
[[nodiscard]] Decoder decompressor(std::string_view name);
[[nodiscard]] Decoder checksum_checker(std::string_view name, bool is_at_start);

// The filters of numcodecs. Each decodes elements of `from` to elements of `to`.
[[nodiscard]] Decoder cast_filter(Stored from, Stored to);
[[nodiscard]] Decoder delta_filter(Stored from, Stored to);
[[nodiscard]] Decoder scale_filter(Stored from, Stored to, double scale, double offset);
[[nodiscard]] Decoder shuffle_filter(std::size_t width);
[[nodiscard]] Decoder packbits_filter();

/// The codecs between a chunk's elements and its file. No step may make more than the metadata allows, so what a
/// damaged file claims takes no memory.
class Pipeline {
 public:
  Pipeline() = default;
  explicit Pipeline(std::size_t decoded_size) : decoded_size_{decoded_size}, max_encoded_{decoded_size} {}

  /// In the order of encoding. `most_encoded` is the most that this codec makes of `most_encoded()` bytes.
  void add(std::string name, Decoder decoder, std::size_t max_encoded);

  [[nodiscard]] bool empty() const { return steps_.empty(); }
  [[nodiscard]] std::size_t decoded_size() const { return decoded_size_; }
  [[nodiscard]] std::size_t max_encoded() const { return max_encoded_; }

  /// Throws Error if no chunk can have that many bytes in its file.
  void check_size(std::uint64_t size) const;
  /// Decodes that part of the file to `decoded_size()` bytes.
  void decode(const File& file, std::uint64_t start, std::uint64_t size, char* out);

 private:
  struct Step {
    std::string name;
    Decoder decoder;
    std::size_t max_decoded;
  };

  std::vector<Step> steps_;
  std::size_t decoded_size_ = 0, max_encoded_ = 0;
  Scratch input_, output_;
};

/// Writes the bytes as one zstd frame with a checksum.
void write_zstd(const File& file, std::string_view bytes);
inline constexpr int zstd_level = 1;

}  // namespace weft::detail::arrays
