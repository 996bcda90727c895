#include "array/io/netcdf/classic_layout.hpp"

#include <algorithm>
#include <array>
#include <vector>

namespace weft::detail::arrays {
namespace {

[[noreturn]] void fail_on_damage() { fail("its header is damaged or cut short. Copy or write it again."); }

/// `a * b + c`, for numbers from the header.
std::uint64_t multiply_add(std::uint64_t a, std::uint64_t b, std::uint64_t c = 0) {
  std::uint64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result) || result >> 62 != 0)
    fail_on_damage();
  return result;
}

std::uint64_t padded(std::uint64_t size) { return multiply_add(size, 1, 3) / 4 * 4; }

/// Reads the fields of the header in turn. They are big-endian, and padded to four bytes.
class HeaderReader {
 public:
  explicit HeaderReader(const File& file) : file_{file}, version_{bytes(4)[3]} {}

  std::uint64_t count() { return number(version_ == 5 ? 8 : 4); }
  std::uint64_t offset() { return number(version_ == 1 ? 4 : 8); }
  /// The length of a list of dimensions, attributes or variables, which follows a tag.
  std::uint64_t list() {
    number(4);
    return count();
  }
  std::string name() {
    const std::uint64_t length = count();
    if (length == 0 || length > 256) fail_on_damage();
    return std::string{bytes(padded(length)).substr(0, length)};
  }
  /// Reads a type, and returns the width of its elements.
  std::uint64_t width() {
    constexpr std::array<std::uint64_t, 11> widths{1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8};
    const std::uint64_t type = number(4);
    if (type == 0 || type > widths.size()) fail_on_damage();
    return widths.at(type - 1);
  }
  void skip_attributes() {
    for (std::uint64_t left = list(); left > 0; --left) {
      name();
      const std::uint64_t element = width();
      const std::uint64_t elements = count();
      position_ = padded(multiply_add(element, elements, position_));
    }
  }

 private:
  std::string_view bytes(std::size_t size) {
    if (position_ + size > file_.size()) fail_on_damage();
    if (position_ + size > buffer_start_ + buffer_.size()) {
      buffer_start_ = position_;
      buffer_.resize(std::min<std::uint64_t>(16 << 10, file_.size() - position_));
      file_.read(position_, buffer_);
    }
    position_ += size;
    return std::string_view{buffer_}.substr(position_ - size - buffer_start_, size);
  }
  std::uint64_t number(std::size_t size) {
    std::uint64_t value = 0;
    for (const char byte : bytes(size)) value = value << 8 | static_cast<unsigned char>(byte);
    return value;
  }

  const File& file_;
  std::string buffer_;
  std::uint64_t buffer_start_ = 0, position_ = 0;
  char version_;
};

struct Variable {
  std::string name{};
  bool has_records = false;
  std::uint64_t size = 1;  ///< In bytes, of one record if it has those.
  std::uint64_t offset = 0;
};

Variable read_variable(HeaderReader& header, const std::vector<std::uint64_t>& dimensions) {
  Variable variable{header.name()};
  const std::uint64_t axes = header.count();
  if (axes > 1024) fail_on_damage();
  for (std::uint64_t axis = 0; axis < axes; ++axis) {
    const std::uint64_t dimension = header.count();
    if (dimension >= dimensions.size()) fail_on_damage();
    // The dimension of the records is stored with the length 0.
    if (axis == 0 && dimensions[dimension] == 0)
      variable.has_records = true;
    else
      variable.size = multiply_add(variable.size, dimensions[dimension]);
  }
  header.skip_attributes();
  variable.size = multiply_add(variable.size, header.width());
  header.count();  // The size again, which is wrong from 4 GiB on.
  variable.offset = header.offset();
  return variable;
}

}  // namespace

std::map<std::string, FlatExtent> read_classic_layout(const File& file) {
  HeaderReader header{file};
  const std::uint64_t records = header.count();
  std::vector<std::uint64_t> dimensions;
  for (std::uint64_t left = header.list(); left > 0; --left) {
    header.name();
    dimensions.push_back(header.count());
  }
  header.skip_attributes();
  std::vector<Variable> variables;
  for (std::uint64_t left = header.list(); left > 0; --left) variables.push_back(read_variable(header, dimensions));

  // Records are not padded if only one variable has them.
  const bool is_padded = std::ranges::count(variables, true, &Variable::has_records) > 1;
  std::uint64_t record_size = 0;
  for (const Variable& variable : variables) {
    if (variable.has_records)
      record_size = multiply_add(is_padded ? padded(variable.size) : variable.size, 1, record_size);
  }
  std::map<std::string, FlatExtent> layout;
  std::uint64_t end = 0;
  for (const Variable& variable : variables) {
    const FlatExtent extent{variable.offset, variable.has_records && is_padded ? record_size : 0};
    layout.emplace(variable.name, extent);
    if (variable.has_records && records == 0) continue;
    const std::uint64_t last = multiply_add(variable.has_records ? records - 1 : 0, record_size, variable.offset);
    end = std::max(end, last + variable.size);
  }
  if (file.size() < end)
    fail("it is cut short: it has {} bytes, and its header describes {}. Copy or write it again.", file.size(), end);
  return layout;
}

}  // namespace weft::detail::arrays
