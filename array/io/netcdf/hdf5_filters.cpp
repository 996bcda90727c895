#include "array/io/netcdf/hdf5_filters.hpp"

#include <algorithm>

namespace weft::detail::arrays {
namespace {

/// The numbers under which the HDF Group has registered the filters.
enum FilterId { deflate = 1, shuffle = 2, fletcher32 = 3, bzip2 = 307, lzf = 32000, blosc = 32001, zstd = 32015 };

[[noreturn]] void fail_on_wrong_size() { fail("it is cut short, or holds more than a chunk"); }

std::uint32_t byte_at(std::string_view bytes, std::size_t index) { return static_cast<unsigned char>(bytes[index]); }

/// Bytes after the last whole element, such as an earlier filter's checksum, are not shuffled.
Decoder unshuffle(std::size_t width) {
  return [width, whole_elements = shuffle_filter(width)](std::string_view in, std::span<char> out) {
    if (in.size() > out.size()) fail_on_wrong_size();
    const std::size_t done = whole_elements(in.substr(0, in.size() / width * width), out);
    return done + in.copy(out.data() + done, in.size() - done, done);
  };
}

// The two sums go over big-endian words, and are stored after them in little-endian order.
std::size_t verify_fletcher32(std::string_view in, std::span<char> out) {
  if (in.size() < 4 || in.size() - 4 > out.size()) fail_on_wrong_size();
  const std::size_t size = in.size() - 4;
  constexpr std::uint64_t modulus = 0xffff;
  std::uint64_t sum = 0, sum_of_sums = 0;
  for (std::size_t i = 0; i < size; i += 2) {
    sum += byte_at(in, i) << 8 | (i + 1 < size ? byte_at(in, i + 1) : 0);
    sum_of_sums += sum;
    if (i % (1 << 20) != 0) continue;
    sum %= modulus;
    sum_of_sums %= modulus;
  }
  const auto stored = [&](std::size_t index) { return (byte_at(in, index) | byte_at(in, index + 1) << 8) % modulus; };
  if (sum % modulus != stored(size) || sum_of_sums % modulus != stored(size + 2)) fail("the checksum does not match");
  return in.copy(out.data(), size);
}

// The compressor that h5py brings, and HDF5 lacks. Each item is a run of literal bytes, or a repeat of earlier output.
std::size_t from_lzf(std::string_view in, std::span<char> out) {
  std::size_t read = 0, written = 0;
  const auto next = [&] {
    if (read == in.size()) fail_on_wrong_size();
    return byte_at(in, read++);
  };
  while (read < in.size()) {
    const std::uint32_t control = next();
    if (control < 32) {
      const std::size_t length = control + 1;
      if (length > in.size() - read || length > out.size() - written) fail_on_wrong_size();
      written += in.copy(out.data() + written, length, read);
      read += length;
      continue;
    }
    std::size_t length = (control >> 5) + 2;
    if (length == 9) length += next();
    const std::size_t distance = ((control & 31) << 8 | next()) + 1;
    if (distance > written || length > out.size() - written) fail_on_wrong_size();
    for (; length > 0; --length, ++written) out[written] = out[written - distance];
  }
  return written;
}

/// The name is null for a filter that only the library can decode.
std::pair<const char*, Decoder> decoder_for(int id, std::size_t width) {
  switch (id) {
    case deflate:
      return {"deflate", decompressor("zlib")};
    case shuffle:
      return {"shuffle", unshuffle(width)};
    case fletcher32:
      return {"Fletcher-32", verify_fletcher32};
    case bzip2:
      return {"bzip2", decompressor("bz2")};
    case lzf:
      return {"LZF", from_lzf};
    case blosc:
      return {"Blosc", decompressor("blosc")};
    case zstd:
      return {"zstd", decompressor("zstd")};
    default:
      return {};
  }
}

}  // namespace

bool can_decode_chunks(const Hdf5Layout& layout) {
  return layout.has_raw_chunks &&
         std::ranges::all_of(layout.filters, [](const Hdf5Filter& f) { return decoder_for(f.id, 1).first != nullptr; });
}

CodecPipeline pipeline_for(const Hdf5Layout& layout, std::size_t width, std::uint32_t skipped_filters) {
  CodecPipeline pipeline{element_count(layout.chunk) * width};
  for (std::size_t i = 0; i < layout.filters.size(); ++i) {
    if ((skipped_filters >> i & 1) != 0) continue;
    const int id = layout.filters[i].id;
    auto [name, decoder] = decoder_for(id, width);
    const std::size_t size = pipeline.max_encoded();
    pipeline.add(name, std::move(decoder), id == shuffle ? size : id == fletcher32 ? size + 4 : size + size / 4 + 4096);
  }
  return pipeline;
}

}  // namespace weft::detail::arrays
