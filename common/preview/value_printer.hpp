#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "common/preview/decoding.hpp"
#include "common/preview/schema_table.hpp"

namespace weft::detail {

/// The text in double quotes, with C's escapes for what is not printable UTF-8.
[[nodiscard]] std::string quoted(std::string_view text);

/// Turns the head of encoded values into short texts, one value after another, by following their schemas. It reads no
/// block, does a bounded amount of work, and accepts any bytes.
class ValuePrinter {
 public:
  ValuePrinter(const SchemaTable& schema, std::string_view head, Decoding decoding)
      : schema_{&schema}, rest_{head}, decoding_{decoding} {}

  /// The next value, which has the type at this position of the schema, in about `budget` bytes. Empty if nothing of it
  /// can be read.
  [[nodiscard]] std::string value(std::uint32_t type, std::size_t budget);
  /// The same for an argument of a task, which may also be the result of other tasks.
  [[nodiscard]] std::string argument(std::uint32_t type, std::size_t budget);
  /// False once the printer has met a value whose end it cannot find.
  [[nodiscard]] bool knows_position() const { return knows_position_; }

 private:
  static constexpr std::size_t max_steps = 20'000;

  void print(std::uint32_t type);
  void print_kind(const SchemaNode& node);
  void print_number(const SchemaNode& node);
  void print_duration(const SchemaNode& node);
  void print_flat(const SchemaNode& node);
  void print_text(std::string_view text);
  void print_elements(const SchemaNode& node, std::uint64_t count);
  void print_opaque(const SchemaNode& node);
  [[nodiscard]] bool print_fields(const SchemaNode& node);
  template <class PrintItem>
  void print_list(std::uint64_t count, std::uint64_t max_shown, PrintItem print_item);
  void write(std::string_view text);
  [[nodiscard]] bool has_room() const { return !is_skipping_ && text_.size() < budget_; }

  // Past the end of the head, these lose the position and give nothing, or zero.
  [[nodiscard]] std::string_view take(std::uint64_t size);
  [[nodiscard]] std::uint8_t take_byte();
  [[nodiscard]] std::uint64_t take_count();

  const SchemaTable* schema_;
  std::string_view rest_;
  Decoding decoding_;
  std::string text_;
  std::size_t budget_ = 0;
  std::size_t steps_ = 0;
  std::size_t depth_ = 0;
  bool is_skipping_ = false;  // The current value is left out of the text, and is read only to find its end.
  bool knows_position_ = true;
};

}  // namespace weft::detail
