#include "common/preview/value_printer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include <weft/detail/codec.hpp>

#include "common/base/text.hpp"
#include "common/base/units.hpp"

namespace weft::detail {
namespace {

using Kind = Schema::Kind;

constexpr std::size_t max_depth = 32;
constexpr std::uint64_t max_elements_shown = 8;
constexpr std::size_t min_text_shown = 16;

template <class T>
T load(std::string_view bytes) {
  T number{};
  std::memcpy(&number, bytes.data(), sizeof number);
  return number;
}

template <class Signed, class Unsigned>
std::string integer_text(std::string_view bytes, bool is_signed) {
  return is_signed ? std::to_string(load<Signed>(bytes)) : std::to_string(load<Unsigned>(bytes));
}

std::string number_text(Kind kind, std::string_view bytes) {
  if (kind == Kind::floating_point) {
    if (bytes.size() == sizeof(float)) return fmt::to_string(load<float>(bytes));
    if (bytes.size() == sizeof(double)) return fmt::to_string(load<double>(bytes));
    return bytes.size() == sizeof(long double) ? fmt::to_string(static_cast<double>(load<long double>(bytes))) : "...";
  }
  const bool is_signed = kind == Kind::signed_integer;
  switch (bytes.size()) {
    case 1:
      return integer_text<std::int8_t, std::uint8_t>(bytes, is_signed);
    case 2:
      return integer_text<std::int16_t, std::uint16_t>(bytes, is_signed);
    case 4:
      return integer_text<std::int32_t, std::uint32_t>(bytes, is_signed);
    case 8:
      return integer_text<std::int64_t, std::uint64_t>(bytes, is_signed);
    default:
      return "...";
  }
}

std::string unit_of(const SchemaNode& duration) {
  if (duration.size == 1 && duration.divisor == 1'000'000'000) return "ns";
  if (duration.size == 1 && duration.divisor == 1'000'000) return "us";
  if (duration.size == 1 && duration.divisor == 1'000) return "ms";
  if (duration.divisor != 1) return fmt::format("x {}/{} s", duration.size, duration.divisor);
  if (duration.size == 60) return "min";
  if (duration.size == 3600) return "h";
  return duration.size == 1 ? "s" : fmt::format("x {} s", duration.size);
}

std::size_t character_start(std::string_view text, std::size_t position) {
  for (int left = 3; left > 0 && position > 0 && (static_cast<unsigned char>(text[position]) & 0xc0) == 0x80; --left)
    --position;
  return position;
}

}  // namespace

std::string quoted(std::string_view text) { return fmt::format("{:?}", text); }

std::string ValuePrinter::value(std::uint32_t type, std::size_t budget) {
  budget_ = budget;
  steps_ = 0;
  print(type);
  return std::exchange(text_, {});
}

std::string ValuePrinter::argument(std::uint32_t type, std::size_t budget) {
  const auto passed = static_cast<Passed>(take_byte());
  if (passed == Passed::input) return "<future>";
  if (passed == Passed::inputs) return fmt::format("<{}>", counted(take_count(), "future"));
  return value(type, budget);
}

void ValuePrinter::print(std::uint32_t type) {
  // Each value takes at least one byte.
  if (rest_.empty() || ++steps_ > max_steps || depth_ == max_depth) knows_position_ = false;
  if (!knows_position_) return write("...");
  ++depth_;
  print_kind((*schema_)[type]);
  --depth_;
}

void ValuePrinter::print_kind(const SchemaNode& node) {
  switch (node.kind) {
    case Kind::empty:
      static_cast<void>(take_byte());
      return write("{}");
    case Kind::boolean:
      return write(take_byte() != 0 ? "true" : "false");
    case Kind::character:
      return write(fmt::format("{:?}", static_cast<char>(take_byte())));
    case Kind::signed_integer:
    case Kind::unsigned_integer:
    case Kind::floating_point:
      return print_number(node);
    case Kind::duration:
      return print_duration(node);
    case Kind::future:
      return write(take_byte() != 0 ? "<future>" : "<empty future>");
    case Kind::message: {
      const std::uint64_t size = take_count();
      if (size < Value::block_threshold) static_cast<void>(take(size));
      return write(fmt::format("{}{{{}}}", node.name, format_bytes(size)));
    }
    case Kind::flat:
      return print_flat(node);
    case Kind::sequence:
    case Kind::map:
      return print_elements(node, take_count());
    case Kind::array:
      if (node.size == 0) static_cast<void>(take_byte());
      return print_elements(node, node.size);
    case Kind::record:
      write("{");
      print_list(node.parts.size(), node.parts.size(), [&](std::uint64_t i) { print(node.parts[i]); });
      return write("}");
    case Kind::optional:
    case Kind::shared_pointer: {
      const std::uint64_t tag = take_count();
      return tag == 1 ? print(node.parts.front()) : write(tag == 0 ? "null" : "<shared>");
    }
    case Kind::variant:
      if (const std::uint64_t index = take_count(); index < node.parts.size()) return print(node.parts[index]);
      break;
    case Kind::opaque:
      return print_opaque(node);
    case Kind::call:
      break;
  }
  knows_position_ = false;
}

void ValuePrinter::print_number(const SchemaNode& node) {
  const std::string_view bytes = take(node.size);
  if (!is_skipping_) write(number_text(node.kind, bytes));
}

void ValuePrinter::print_duration(const SchemaNode& node) {
  print(node.parts.front());
  write(" " + unit_of(node));
}

void ValuePrinter::print_flat(const SchemaNode& node) {
  const std::uint64_t size = take_count();
  const bool is_block = size >= Value::block_threshold;
  const std::string_view bytes = take(is_block ? 0 : size);
  if (is_skipping_) return;
  if (!knows_position_) return write("...");
  const SchemaNode& element = (*schema_)[node.parts.front()];
  if (element.kind == Kind::character)
    return is_block ? write("<text of " + format_bytes(size) + ">") : print_text(bytes);
  const std::uint64_t count = size / node.size;
  const bool is_of_numbers =
      element.size == node.size && element.kind >= Kind::signed_integer && element.kind <= Kind::floating_point;
  if (is_block || !is_of_numbers) return write("[" + counted(count, "element") + "]");

  write("[");
  std::uint64_t shown = 0;
  for (; shown < std::min(count, max_elements_shown) && (shown == 0 || has_room()); ++shown)
    write((shown == 0 ? "" : ", ") + number_text(element.kind, bytes.substr(shown * node.size, node.size)));
  write(shown < count ? fmt::format(", ... {} more]", count - shown) : "]");
}

// Paths and names mostly differ at their ends, so a long text loses a part of its middle.
void ValuePrinter::print_text(std::string_view text) {
  const std::size_t room = std::max(min_text_shown, budget_ - std::min(budget_, text_.size()));
  if (text.size() <= room) return write(quoted(text));
  write(quoted(text.substr(0, character_start(text, room / 3))) + "..." +
        quoted(text.substr(character_start(text, text.size() - room * 2 / 3))));
}

void ValuePrinter::print_elements(const SchemaNode& node, std::uint64_t count) {
  const bool is_map = node.kind == Kind::map;
  write(is_map ? "{" : "[");
  print_list(count, max_elements_shown, [&](std::uint64_t) {
    print(node.parts.front());
    if (!is_map) return;
    write(": ");
    print(node.parts.back());
  });
  write(is_map ? "}" : "]");
}

template <class PrintItem>
void ValuePrinter::print_list(std::uint64_t count, std::uint64_t max_shown, PrintItem print_item) {
  std::uint64_t next = 0;
  for (; next < std::min(count, max_shown) && knows_position_ && (next == 0 || has_room()); ++next) {
    if (next != 0) write(", ");
    print_item(next);
  }
  if (next < count) write(fmt::format("{}... {} more", next != 0 ? ", " : "", count - next));
  const ScopedFlag skipping{is_skipping_, true};
  for (; next < count && knows_position_; ++next) print_item(next);
}

void ValuePrinter::print_opaque(const SchemaNode& node) {
  write(node.name + "{");
  if (!print_fields(node)) {
    write("...");
    knows_position_ = false;
  }
  write("}");
}

// Decodes the object, to learn which fields its code asks for and where each of them starts.
bool ValuePrinter::print_fields(const SchemaNode& node) {
  if (decoding_ == Decoding::none || node.decode == nullptr) return false;
  const Value bytes{Bytes{rest_.substr(0, Value::block_threshold)}};
  std::vector<Reader::Field> fields;
  Reader in{bytes, {}};
  in.fields = &fields;
  try {
    node.decode(in);
  } catch (...) {
    return false;  // The object is large, holds a future, or is what its task could not decode either.
  }
  const std::string_view object = take(bytes.head.size() - in.left());
  steps_ += max_steps / 20;  // Decoding costs far more than a step.
  std::erase_if(fields, [](const Reader::Field& field) { return field.depth != 1; });
  if (is_skipping_) return true;
  if (fields.empty() && object.size() > 1) write("...");  // Its code has read raw bytes.
  print_list(fields.size(), fields.size(), [&](std::uint64_t i) {
    if (is_skipping_) return;
    const SchemaTable schema = schema_table(fields[i].schema);
    ValuePrinter printer{schema, object.substr(bytes.head.size() - fields[i].left), decoding_};
    printer.depth_ = depth_;
    write(printer.value(0, budget_ - std::min(budget_, text_.size())));
  });
  return true;
}

void ValuePrinter::write(std::string_view text) {
  if (!is_skipping_) text_ += text;
}

std::string_view ValuePrinter::take(std::uint64_t size) {
  if (size > rest_.size()) knows_position_ = false;
  if (!knows_position_) return {};
  const std::string_view part = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return part;
}

std::uint8_t ValuePrinter::take_byte() {
  const std::string_view byte = take(1);
  return byte.empty() ? 0 : static_cast<std::uint8_t>(byte.front());
}

std::uint64_t ValuePrinter::take_count() {
  std::uint64_t count = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const std::uint8_t byte = take_byte();
    count |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return count;
  }
  knows_position_ = false;
  return 0;
}

}  // namespace weft::detail
