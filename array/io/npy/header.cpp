#include "array/io/npy/header.hpp"

#include <set>

#include "array/io/dates.hpp"
#include "common/base/number.hpp"
#include "common/base/text.hpp"

namespace weft::detail::arrays {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::uint64_t max_header_bytes = 1 << 20;

/// Reads the Python literal in a header: {'descr': '<f8', 'fortran_order': False, 'shape': (3, 4), }
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : whole_{text}, rest_{text} {}

  void read_into(NpyHeader& header) {
    std::set<std::string_view> keys;
    expect("{");
    read_items("}", [&] {
      const std::string_view key = text();
      keys.insert(key);
      expect(":");
      if (key == "descr") {
        const std::string_view type = take("[") ? "structured" : text();
        header.type = stored_type(type);
        header.attrs = attributes_of_type(type);
      } else if (key == "fortran_order") {
        header.is_fortran = take("True");
        if (!header.is_fortran) expect("False");
      } else if (key == "shape") {
        header.shape.clear();
        expect("(");
        read_items(")", [&] { header.shape.push_back(length()); });
      } else {
        reject("the keys descr, fortran_order and shape only");
      }
    });
    if (keys.size() != 3) reject("the keys descr, fortran_order and shape");
    skip_spaces();
    if (!rest_.empty()) reject("nothing after the }");
  }

 private:
  [[noreturn]] void reject(std::string_view wanted) const {
    fail("its header is damaged: {} should have {}. Copy or write it again.", in_quotes(trimmed(whole_)), wanted);
  }
  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }
  bool take(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void expect(std::string_view token) {
    if (!take(token)) reject(fmt::format("{} at character {}", token, whole_.size() - rest_.size() + 1));
  }
  template <class Read>
  void read_items(std::string_view end, Read read_item) {
    while (!take(end)) {
      read_item();
      if (!take(",")) return expect(end);
    }
  }
  std::string_view text() {
    const char* quote = take("\"") ? "\"" : (expect("'"), "'");
    const std::string_view inside = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(inside.size());
    expect(quote);
    return inside;
  }
  std::int64_t length() {
    skip_spaces();
    const std::string_view digits = rest_.substr(0, rest_.find_first_not_of("0123456789"));
    const auto number = whole_integer<std::int64_t>(digits);
    if (!number) reject("lengths from 0 to 2^63 in its shape");
    rest_.remove_prefix(digits.size());
    take("L");  // Python 2 wrote long integers with this suffix.
    return *number;
  }

  std::string_view whole_, rest_;
};

const char* describe_other_format(std::string_view start) {
  if (start.empty()) return "it is empty. Copy or write it again.";
  if (start.starts_with("\x1f\x8b")) return "it is compressed with gzip. Unpack it first.";
  if (start.starts_with("\x89HDF") || start.starts_with("CDF"))
    return "it is HDF5 or NetCDF. Convert it to Zarr, as xarray's to_zarr does.";
  return "it does not start as a .npy file does. Write it with numpy.save.";
}

}  // namespace

NpyHeader read_npy_header(const Readable& file) {
  NpyHeader header;
  std::string& bytes = header.bytes;
  const auto read_up_to = [&](std::uint64_t size) {
    bytes.resize(size);
    file.read(0, bytes);
  };
  read_up_to(std::min<std::uint64_t>(file.size(), 12));
  if (!bytes.starts_with(magic)) fail("{}", describe_other_format(bytes));
  if (bytes.size() < 12) fail("it is cut short within its header. Copy or write it again.");

  const auto byte = [&](std::size_t index) { return std::uint64_t{static_cast<unsigned char>(bytes[index])}; };
  if (byte(6) < 1 || byte(6) > 3 || byte(7) != 0)
    fail("it has version {}.{} of the .npy format, and weft reads 1.0, 2.0 and 3.0.", byte(6), byte(7));
  const std::size_t prefix = byte(6) == 1 ? 10 : 12;
  const std::uint64_t length = byte(8) | byte(9) << 8 | (prefix == 10 ? 0 : byte(10) << 16 | byte(11) << 24);
  if (length > max_header_bytes)
    fail("its header claims {} bytes, and weft reads up to 1 MiB. It is damaged, or holds records.", length);
  read_up_to(prefix + length);
  HeaderParser{std::string_view{bytes}.substr(prefix)}.read_into(header);

  const std::uint64_t needed =
      bytes.size() + static_cast<std::uint64_t>(element_count(header.shape)) * header.type.width;
  if (file.size() < needed) {
    fail("it is cut short: the shape {} of {} takes {} bytes, and it has {}. Copy or write it again.",
         format_shape(header.shape), numpy_name(header.type), needed, file.size());
  }
  return header;
}

std::string npy_header_for(DType dtype, const Shape& shape) {
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': {}, }}",
                                 numpy_name(stored_type(dtype)), format_shape(shape));
  constexpr std::size_t prefix = 10, alignment = 64;
  text.resize((prefix + text.size() + alignment) / alignment * alignment - prefix, ' ');
  text.back() = '\n';
  const std::string version_and_length{1, 0, static_cast<char>(text.size() & 0xff),
                                       static_cast<char>(text.size() >> 8)};
  return std::string{magic} + version_and_length + text;
}

}  // namespace weft::detail::arrays
