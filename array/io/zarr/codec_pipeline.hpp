#pragma once

#include <string>
#include <vector>

#include "array/io/zarr/codecs.hpp"

namespace weft::detail::arrays {

/// Decodes a chunk's file through its codecs. No codec may produce more bytes than the metadata allows, so a size that
/// a damaged file claims is never allocated.
class CodecPipeline {
 public:
  CodecPipeline() = default;
  explicit CodecPipeline(std::size_t decoded_size) : decoded_size_{decoded_size}, max_encoded_{decoded_size} {}

  /// Appends a codec, in the order of encoding. `max_encoded` is the most bytes that this codec can produce from an
  /// input of `max_encoded()` bytes.
  void add(std::string name, Decoder decoder, std::size_t max_encoded);

  [[nodiscard]] bool empty() const { return steps_.empty(); }
  [[nodiscard]] std::size_t decoded_size() const { return decoded_size_; }
  [[nodiscard]] std::size_t max_encoded() const { return max_encoded_; }

  /// Throws Error if no chunk can have `size` bytes in its file.
  void check_size(std::uint64_t size) const;
  /// Decodes `size` bytes of the file, from the offset `start`, into `decoded_size()` bytes at `out`.
  void decode(const Readable& file, std::uint64_t start, std::uint64_t size, char* out);
  /// Likewise for `size` bytes from anywhere, which `read` puts into the buffer that it is given.
  void decode(std::uint64_t size, const std::function<void(std::span<char>)>& read, char* out);
  /// Likewise for a chunk whose decoded size is not known. Returns that size, which is at most `decoded_size()`.
  std::size_t decode_at_most(std::uint64_t size, const std::function<void(std::span<char>)>& read, char* out);

 private:
  struct Step {
    std::string name;
    Decoder decoder;
    std::size_t max_decoded;
  };

  std::vector<Step> steps_;
  std::size_t decoded_size_ = 0, max_encoded_ = 0;
  ScratchBuffer input_, output_;
};

}  // namespace weft::detail::arrays
