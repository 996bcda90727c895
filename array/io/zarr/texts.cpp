#include "array/io/zarr/texts.hpp"

#include <nlohmann/json.hpp>

#include <bit>

#include "common/base/number.hpp"

namespace weft::detail::arrays {
namespace {

constexpr std::size_t max_text_bytes = 1 << 20;

std::uint32_t take_word(std::string_view& bytes, bool is_big_endian = false) {
  if (bytes.size() < 4) fail("it is cut short within its texts. Copy or write it again.");
  std::uint32_t word = 0;
  for (std::size_t i = 0; i < 4; ++i) word = word << 8 | static_cast<unsigned char>(bytes[is_big_endian ? i : 3 - i]);
  bytes.remove_prefix(4);
  return word;
}

void append_word(std::string& bytes, std::size_t word) {
  for (int shift = 0; shift < 32; shift += 8) bytes += static_cast<char>(word >> shift);
}

std::string utf8_of(std::string_view utf32, bool is_big_endian) {
  std::string text;
  while (!utf32.empty()) {
    const std::uint32_t code = take_word(utf32, is_big_endian);
    const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    text += static_cast<char>(more == 0 ? code : 0xff80U >> more | code >> 6 * more);
    for (int i = more; i-- > 0;) text += static_cast<char>(0x80U | (code >> 6 * i & 0x3fU));
  }
  return text;
}

/// Splits a decoded chunk into its `count` elements.
std::vector<std::string_view> elements_in(std::string_view bytes, StoredType type, std::size_t count) {
  if (type.kind == 'T' ? take_word(bytes) != count : bytes.size() != count * type.width)
    fail("it is damaged: it does not hold {} texts. Copy or write it again.", count);
  std::vector<std::string_view> elements;
  while (elements.size() < count) {
    const std::size_t size = type.kind == 'T' ? take_word(bytes) : type.width;
    if (size > bytes.size()) fail("it is cut short within its texts. Copy or write it again.");
    elements.push_back(bytes.substr(0, size));
    bytes.remove_prefix(size);
  }
  return elements;
}

std::string text_in(std::string_view element, StoredType type) {
  const bool is_big_endian = type.is_swapped != (std::endian::native == std::endian::big);
  std::string text = type.kind == 'U' ? utf8_of(element, is_big_endian) : std::string{element};
  if (type.kind != 'T') text.erase(text.find_last_not_of('\0') + 1);
  return text;
}

}  // namespace

std::optional<StoredType> text_type(const Json& type, std::int64_t chunk_size) {
  const std::string name = name_in(type);
  if (name == "string" || name == "|O")
    return StoredType{'T', static_cast<std::size_t>(std::max<std::int64_t>(256, (64 << 20) / chunk_size))};
  StoredType fixed{name == "fixed_length_utf32" ? 'U' : name == "null_terminated_bytes" ? 'S' : '?'};
  double width = number_in(member(member(type, "configuration"), "length_bytes")).value_or(0);
  if (name.size() > 2 && name.find_first_of("<>|") == 0) {
    fixed.kind = name[1];
    fixed.is_swapped = name[0] == (std::endian::native == std::endian::big ? '<' : '>');
    width = whole_integer<int>(name.substr(2)).value_or(0) * (fixed.kind == 'U' ? 4.0 : 1.0);
  }
  if ((fixed.kind != 'U' && fixed.kind != 'S') || !(width >= 1 && width <= max_text_bytes)) return std::nullopt;
  fixed.width = static_cast<std::size_t>(width);
  return fixed;
}

std::vector<std::string> read_texts(ChunkFiles& files, ZarrArray& array, const Box& box) {
  std::vector<std::string> texts(element_count(box.shape), array.fill_text);
  files.with_chunk(box, [&](const std::optional<ChunkFiles::Extent>& extent, const Box& inside) {
    if (!extent) return;
    ScratchBuffer memory;
    char* bytes = memory.reserve(array.pipeline.decoded_size()).data();
    const std::size_t size = array.pipeline.decode_at_most(
        extent->size, [&](std::span<char> out) { extent->file->read(extent->start, out); }, bytes);
    const std::vector<std::string_view> elements =
        elements_in({bytes, size}, array.decoding.type, element_count(array.chunk.shape));
    const Shape strides = array.chunk.strides();
    Shape index = repeated(strides.size(), 0);
    for (std::string& text : texts) {
      text = text_in(elements[dot(inside.start, strides) + dot(index, strides)], array.decoding.type);
      advance(index, box.shape);
    }
  });
  return texts;
}

std::string encode_texts(const std::vector<std::string>& texts) {
  std::string bytes;
  append_word(bytes, texts.size());
  for (const std::string& text : texts) {
    const std::string valid = valid_utf8(text);
    append_word(bytes, valid.size());
    bytes += valid;
  }
  return bytes;
}

}  // namespace weft::detail::arrays
