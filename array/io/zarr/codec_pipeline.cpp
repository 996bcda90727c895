#include "array/io/zarr/codec_pipeline.hpp"

namespace weft::detail::arrays {

void CodecPipeline::add(std::string name, Decoder decoder, std::size_t max_encoded) {
  steps_.push_back({std::move(name), std::move(decoder), max_encoded_});
  max_encoded_ = max_encoded;
}

void CodecPipeline::check_size(std::uint64_t size) const {
  if (empty() ? size != decoded_size_ : size == 0 || size > max_encoded_)
    fail("it is damaged: it has {} bytes, for {} bytes of elements. Copy or write it again.", size, decoded_size_);
}

void CodecPipeline::decode(const Readable& file, std::uint64_t start, std::uint64_t size, char* out) {
  decode(
      size, [&](std::span<char> bytes) { file.read(start, bytes); }, out);
}

void CodecPipeline::decode(std::uint64_t size, const std::function<void(std::span<char>)>& read, char* out) {
  check_size(size);
  if (const std::size_t decoded = decode_at_most(size, read, out); decoded != decoded_size_)
    fail("it is damaged: it decodes to {} bytes, not {}. Copy or write it again.", decoded, decoded_size_);
}

std::size_t CodecPipeline::decode_at_most(std::uint64_t size, const std::function<void(std::span<char>)>& read,
                                          char* out) {
  if (size > max_encoded_) check_size(size);
  std::span<char> bytes = empty() ? std::span{out, size} : input_.reserve(size);
  read(bytes);
  for (std::size_t index = steps_.size(); index-- > 0;) {
    const Step& step = steps_[index];
    const std::span<char> buffer = index == 0 ? std::span{out, decoded_size_} : output_.reserve(step.max_decoded);
    try {
      bytes = buffer.first(step.decoder({bytes.data(), bytes.size()}, buffer));
    } catch (const Error& error) {
      fail("it is damaged: {}: {}. Copy or write it again.", step.name, error.what());
    }
    if (index != 0) std::swap(input_, output_);
  }
  return bytes.size();
}

}  // namespace weft::detail::arrays
