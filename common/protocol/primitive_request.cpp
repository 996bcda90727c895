#include "common/protocol/primitive_request.hpp"

#include <fmt/core.h>

#include <array>
#include <cstring>
#include <vector>

#include "common/base/text.hpp"
#include "common/net/protocol_error.hpp"

namespace weft::detail {
namespace {

// The head of an encoded request is this, the name, the type and then the head of the value.
struct Header {
  std::uint64_t limit;
  TaskId target;
  std::uint64_t expected_high;
  std::uint64_t expected_low;
  std::uint32_t type_size;
  std::uint32_t name_size;
  std::uint16_t kind;
  std::uint16_t operation;
  std::uint32_t may_wait;
};
static_assert(std::has_unique_object_representations_v<Header>);

constexpr std::array kind_names{"lock", "semaphore", "event", "queue", "variable"};

bool is_valid(const PrimitiveRequest& request) {
  using Operation = PrimitiveOperation;
  const Operation operation = request.operation;
  if (operation == Operation::undo) return true;
  switch (request.kind) {
    case PrimitiveKind::lock:
    case PrimitiveKind::semaphore:
      return operation == Operation::acquire && (request.kind == PrimitiveKind::lock || request.limit != 0);
    case PrimitiveKind::queue:
      return operation == Operation::get || operation == Operation::put || operation == Operation::size;
    case PrimitiveKind::event:
    case PrimitiveKind::variable:
      break;
  }
  return operation != Operation::acquire && operation != Operation::size;
}

}  // namespace

Value encode_request(const PrimitiveRequest& request) {
  const Header header{request.limit,
                      request.target,
                      request.expected.high,
                      request.expected.low,
                      static_cast<std::uint32_t>(request.type.size()),
                      static_cast<std::uint32_t>(request.name.size()),
                      number(request.kind),
                      number(request.operation),
                      request.may_wait};
  const std::array<std::string_view, 4> parts{
      {{reinterpret_cast<const char*>(&header), sizeof header}, request.name, request.type, request.value.head.view()}};
  std::size_t size = 0;
  for (const std::string_view part : parts) size += part.size();
  Value encoded{Bytes::uninitialized(size), request.value.blocks};
  char* next = encoded.head.data();
  for (const std::string_view part : parts) next += part.copy(next, part.size());
  return encoded;
}

PrimitiveRequest decode_request(Value encoded) {
  std::string_view rest = encoded.head.view();
  const auto require = [](bool condition) {
    if (!condition) throw ProtocolError{"a request to a primitive is malformed"};
  };
  const auto take = [&](std::size_t size) {
    require(size <= rest.size());
    return std::exchange(rest, rest.substr(size)).substr(0, size);
  };
  Header header{};
  std::memcpy(&header, take(sizeof header).data(), sizeof header);
  require(header.kind < kind_names.size() && header.operation <= number(PrimitiveOperation::undo) &&
          header.name_size <= max_primitive_name_size);
  PrimitiveRequest request{static_cast<PrimitiveKind>(header.kind),
                           static_cast<PrimitiveOperation>(header.operation),
                           header.may_wait != 0,
                           header.limit,
                           header.target,
                           {header.expected_high, header.expected_low},
                           std::string{take(header.name_size)},
                           std::string{take(header.type_size)}};
  request.value = {Bytes{rest}, std::move(encoded.blocks)};
  require(is_valid(request) && request.value.size() <= max_primitive_value_size);
  return request;
}

Digest digest_of_value(const Value& value, std::span<const TaskId> futures) {
  const auto digest_of_items = [](const auto& items) {
    return digest_of({reinterpret_cast<const char*>(items.data()), items.size() * sizeof(items[0])});
  };
  std::vector<Digest> parts{digest_of_items(futures), digest_of(value.head.view())};
  for (const Bytes& block : value.blocks) parts.push_back(digest_of(block.view()));
  return digest_of_items(parts);
}

std::string describe_primitive(PrimitiveKind kind, std::string_view name) {
  return fmt::format("{} '{}'", kind_names.at(number(kind)), printable(shortened(name, 200)));
}

}  // namespace weft::detail
