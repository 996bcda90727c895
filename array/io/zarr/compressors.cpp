// The decoders of compressors and checksums. This is the only file that uses the seven compression libraries.

#include <blosc.h>
#include <bzlib.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <lz4.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <memory>

#include "array/io/zarr/codecs.hpp"

namespace weft::detail::arrays {
namespace {

// Large buffers are passed in parts of this size, because several libraries count bytes in an int.
constexpr std::size_t max_bytes_per_call = 1 << 30;

[[noreturn]] void fail_on_wrong_size() { fail("it is cut short, or holds more than a chunk"); }

std::uint32_t little_endian_at(std::string_view bytes, std::size_t start) {
  std::uint32_t value = 0;
  for (std::size_t i = 4; i-- > 0;) value = value << 8 | static_cast<unsigned char>(bytes[start + i]);
  return value;
}

std::size_t from_zstd(std::string_view in, std::span<char> out) {
  const std::size_t size = ZSTD_decompress(out.data(), out.size(), in.data(), in.size());
  if (ZSTD_isError(size) != 0) fail("{}", ZSTD_getErrorName(size));
  return size;
}

std::size_t from_blosc(std::string_view in, std::span<char> out) {
  std::size_t size = 0;
  if (blosc_cbuffer_validate(in.data(), in.size(), &size) != 0) fail("its header does not fit its size");
  if (size > out.size()) fail_on_wrong_size();
  const int result = blosc_decompress_ctx(in.data(), out.data(), size, 1);
  if (result < 0) fail("error {} of the library, which has {}", result, blosc_list_compressors());
  return result;
}

// numcodecs puts the size before an LZ4 block.
std::size_t from_lz4(std::string_view in, std::span<char> out) {
  if (in.size() < 4 || in.size() > INT_MAX) fail_on_wrong_size();
  const std::uint32_t size = little_endian_at(in, 0);
  if (size > std::min<std::size_t>(out.size(), INT_MAX)) fail_on_wrong_size();
  const int result =
      LZ4_decompress_safe(in.data() + 4, out.data(), static_cast<int>(in.size() - 4), static_cast<int>(size));
  if (result != static_cast<int>(size)) fail("the block is malformed");
  return size;
}

/// Runs a decompressor with an interface like zlib's, until `step` returns true for the end of the stream.
template <class Stream, class Step>
std::size_t run_stream(Stream& stream, std::string_view in, std::span<char> out, Step step) {
  stream.next_in = reinterpret_cast<decltype(stream.next_in)>(const_cast<char*>(in.data()));
  stream.next_out = reinterpret_cast<decltype(stream.next_out)>(out.data());
  std::size_t unread = in.size(), output_left = out.size();
  for (bool has_ended = false; !has_ended;) {
    const auto offered = static_cast<unsigned>(std::min(unread, max_bytes_per_call));
    const auto available = static_cast<unsigned>(std::min(output_left, max_bytes_per_call));
    stream.avail_in = offered;
    stream.avail_out = available;
    has_ended = step();
    if (!has_ended && stream.avail_in == offered && stream.avail_out == available) fail_on_wrong_size();
    unread -= offered - stream.avail_in;
    output_left -= available - stream.avail_out;
  }
  return out.size() - output_left;
}

// ISA-L inflates faster than zlib does.
std::size_t from_deflate(std::string_view in, std::span<char> out) {
  const auto stream = std::make_unique<inflate_state>();
  isal_inflate_init(stream.get());
  stream->crc_flag = in.starts_with("\x1f\x8b") ? ISAL_GZIP : ISAL_ZLIB;
  return run_stream(*stream, in, out, [&] {
    const int status = isal_inflate(stream.get());
    if (status == ISAL_INCORRECT_CHECKSUM) fail("the checksum does not match");
    if (status != ISAL_DECOMP_OK) fail("error {} of the library", status);
    return stream->block_state == ISAL_BLOCK_FINISH;
  });
}

std::size_t from_bz2(std::string_view in, std::span<char> out) {
  bz_stream stream{};
  if (BZ2_bzDecompressInit(&stream, 0, 0) != BZ_OK) throw std::bad_alloc{};
  const std::unique_ptr<bz_stream, int (*)(bz_stream*)> guard{&stream, BZ2_bzDecompressEnd};
  return run_stream(stream, in, out, [&] {
    const int status = BZ2_bzDecompress(&stream);
    if (status < 0) fail("error {} of the library", status);
    return status == BZ_STREAM_END;
  });
}

std::size_t from_lzma(std::string_view in, std::span<char> out) {
  constexpr std::uint64_t max_memory = std::uint64_t{1} << 30;
  lzma_stream stream{};
  if (lzma_auto_decoder(&stream, max_memory, 0) != LZMA_OK) throw std::bad_alloc{};
  const std::unique_ptr<lzma_stream, void (*)(lzma_stream*)> guard{&stream, lzma_end};
  return run_stream(stream, in, out, [&] {
    const lzma_ret status = lzma_code(&stream, LZMA_RUN);
    if (status != LZMA_OK && status != LZMA_STREAM_END) fail("error {} of the library", static_cast<int>(status));
    return status == LZMA_STREAM_END;
  });
}

const unsigned char* unsigned_bytes(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

std::uint32_t crc32c_of(std::string_view bytes) {
  unsigned sum = ~0U;
  for (std::size_t done = 0; done < bytes.size(); done += max_bytes_per_call) {
    const std::string_view part = bytes.substr(done, max_bytes_per_call);
    sum = crc32_iscsi(const_cast<unsigned char*>(unsigned_bytes(part)), static_cast<int>(part.size()), sum);
  }
  return ~sum;
}

std::uint32_t crc32_of(std::string_view bytes) {
  return static_cast<std::uint32_t>(crc32_z(0, unsigned_bytes(bytes), bytes.size()));
}

std::uint32_t adler32_of(std::string_view bytes) {
  return static_cast<std::uint32_t>(adler32_z(1, unsigned_bytes(bytes), bytes.size()));
}

}  // namespace

Decoder decompressor(std::string_view name) {
  if (name == "zstd") return from_zstd;
  if (name == "blosc") return from_blosc;
  if (name == "lz4") return from_lz4;
  if (name == "zlib" || name == "gzip") return from_deflate;
  if (name == "bz2") return from_bz2;
  if (name == "lzma") return from_lzma;
  return {};
}

Decoder checksum_verifier(std::string_view name, bool is_at_start) {
  const auto sum_of = name == "crc32c"    ? crc32c_of
                      : name == "crc32"   ? crc32_of
                      : name == "adler32" ? adler32_of
                                          : nullptr;
  if (sum_of == nullptr) return {};
  return [=](std::string_view in, std::span<char> out) {
    if (in.size() < 4 || in.size() - 4 > out.size()) fail_on_wrong_size();
    const std::string_view bytes = in.substr(is_at_start ? 4 : 0, in.size() - 4);
    if (sum_of(bytes) != little_endian_at(in, is_at_start ? 0 : bytes.size())) fail("the checksum does not match");
    return bytes.copy(out.data(), bytes.size());
  };
}

void write_zstd(const File& file, std::string_view bytes) {
  const std::unique_ptr<ZSTD_CCtx, std::size_t (*)(ZSTD_CCtx*)> context{ZSTD_createCCtx(), ZSTD_freeCCtx};
  if (!context) throw std::bad_alloc{};
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, zstd_level);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  // Older numcodecs read only frames that state their size.
  ZSTD_CCtx_setPledgedSrcSize(context.get(), bytes.size());

  ScratchBuffer scratch;
  const std::span<char> buffer = scratch.reserve(std::min<std::size_t>(ZSTD_compressBound(bytes.size()), 1 << 20));
  ZSTD_inBuffer in{bytes.data(), bytes.size(), 0};
  std::uint64_t written = 0;
  for (std::size_t pending = 1; pending != 0;) {
    ZSTD_outBuffer out{buffer.data(), buffer.size(), 0};
    pending = ZSTD_compressStream2(context.get(), &out, &in, ZSTD_e_end);
    if (ZSTD_isError(pending) != 0) fail("zstd: {}.", ZSTD_getErrorName(pending));
    file.write(written, {buffer.data(), out.pos});
    written += out.pos;
  }
}

}  // namespace weft::detail::arrays
