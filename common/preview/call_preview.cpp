#include "common/preview/call_preview.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "common/base/text.hpp"
#include "common/memory/device_storage.hpp"
#include "common/preview/value_printer.hpp"

namespace weft::detail {
namespace {

// The arguments share this many bytes of text, unless there are so many that each would have less than the minimum.
constexpr std::size_t arguments_budget = 300;
constexpr std::size_t min_argument_budget = 40;
constexpr std::size_t max_arguments = 16;

// The parts of a call in the order of their encoding: the function object, the other arguments, and then the first.
std::vector<std::size_t> encoding_order(const SchemaNode& call) {
  std::vector<std::size_t> order(call.parts.size());
  for (std::size_t i = 0; i < order.size(); ++i) order[i] = i;
  const auto first = order.begin() + static_cast<std::ptrdiff_t>(call.size);
  if (first != order.end()) std::rotate(first, first + 1, order.end());
  return order;
}

// The text of each part of the call. It is empty for one that cannot be found in the bytes.
std::vector<std::string> print_parts(const EncodedCall& call, const SchemaTable& schema, Decoding decoding) {
  const SchemaNode& root = schema.front();
  std::vector<std::string> texts(root.parts.size());
  if (device_storage_of(call.arguments.head) != nullptr) return texts;  // The arguments have been spilled.
  const std::size_t budget = std::max(min_argument_budget, arguments_budget / std::max<std::size_t>(texts.size(), 1));
  const auto print_from = [&](std::string_view bytes, std::span<const std::size_t> parts) {
    ValuePrinter printer{schema, bytes, decoding};
    for (const std::size_t part : parts) {
      if (!printer.knows_position()) return;
      texts[part] =
          part < root.size ? printer.value(root.parts[part], budget) : printer.argument(root.parts[part], budget);
    }
  };

  const std::vector<std::size_t> order = encoding_order(root);
  const std::string_view head = call.arguments.head.view();
  const bool has_tail = call.hints.tail_count() <= order.size() && call.hints.tail_size() <= head.size();
  const std::size_t tail_count = has_tail ? call.hints.tail_count() : 0;
  print_from(head.substr(0, call.gaps.empty() ? head.size() : call.gaps.front()),
             std::span{order}.first(order.size() - tail_count));
  if (tail_count != 0) print_from(head.substr(head.size() - call.hints.tail_size()), std::span{order}.last(tail_count));
  return texts;
}

std::string print_arguments(const EncodedCall& call, const SchemaTable& schema, Decoding decoding) {
  if (schema.empty() || schema.front().kind != Schema::Kind::call) return {};
  std::vector<std::string> texts = print_parts(call, schema, decoding);
  std::string function_object;
  if (schema.front().size != 0) {
    function_object = texts.front().substr(std::min(texts.front().find('{'), texts.front().size()));
    texts.erase(texts.begin());
  }
  if (texts.size() > max_arguments) {
    texts.resize(max_arguments + 1);
    texts.back().clear();
  }
  std::ranges::replace(texts, std::string{}, std::string{"..."});
  return texts.empty() ? function_object : fmt::format("{}({})", function_object, joined(texts));
}

}  // namespace

std::string preview_call(const EncodedCall& call, const SchemaTable& schema, Decoding decoding) {
  std::vector<std::string> notes;
  if (!call.label.empty()) notes.push_back("label " + quoted(call.label));
  if (call.hints.map_position != 0) notes.push_back(fmt::format("item {} of a map", call.hints.map_position - 1));
  return fmt::format("{}{}{}", call.function, print_arguments(call, schema, decoding),
                     notes.empty() ? "" : " [" + joined(notes) + "]");
}

}  // namespace weft::detail
