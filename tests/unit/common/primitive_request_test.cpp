#include "common/protocol/primitive_request.hpp"

#include <string>

#include "common/net/protocol_error.hpp"
#include "tests/support/catch.hpp"

namespace weft::detail {
namespace {

using Kind = PrimitiveKind;
using Operation = PrimitiveOperation;

Value value_of(const std::string& head, const std::string& block) { return {Bytes{head}, {Bytes{block}}}; }

TEST_CASE("PrimitiveRequest: every field survives the encoding") {
  const PrimitiveRequest sent{Kind::variable,        Operation::exchange,      true, 7, TaskId{9}, {1, 2}, {"a\0b", 3},
                              "std::vector<double>", value_of("head", "block")};
  const PrimitiveRequest got = decode_request(encode_request(sent));
  CHECK((got.kind == sent.kind && got.operation == sent.operation && got.may_wait && got.limit == 7));
  CHECK((got.target == sent.target && got.expected == sent.expected));
  CHECK((got.name == sent.name && got.type == sent.type));
  CHECK(got.value.head.view() == "head");
  REQUIRE(got.value.blocks.size() == 1);
  CHECK(got.value.blocks.front().view() == "block");
}

TEST_CASE("PrimitiveRequest: one that is cut short, too large or senseless is refused") {
  const Value whole = encode_request({.kind = Kind::queue, .operation = Operation::get, .name = "q", .type = "int"});
  for (std::size_t size = 0; size < whole.head.size(); ++size)
    CHECK_THROWS_AS(decode_request({Bytes{whole.head.view().substr(0, size)}}), ProtocolError);

  const Value too_large{.blocks = {Bytes::uninitialized(max_primitive_value_size + 1)}};
  for (const PrimitiveRequest& request : std::initializer_list<PrimitiveRequest>{
           {.kind = Kind::lock, .operation = Operation::get},
           {.kind = Kind::semaphore, .operation = Operation::acquire, .limit = 0},
           {.kind = Kind::queue, .operation = Operation::exchange},
           {.kind = Kind::variable, .operation = Operation::size},
           {.kind = Kind::event, .operation = Operation::acquire},
           {.kind = Kind::event, .operation = Operation::get, .name = std::string(max_primitive_name_size + 1, 'x')},
           {.kind = Kind::queue, .operation = Operation::put, .value = too_large}})
    CHECK_THROWS_AS(decode_request(encode_request(request)), ProtocolError);
}

TEST_CASE("PrimitiveRequest: a value's digest depends on its head, its blocks and its futures") {
  const TaskIds futures{TaskId{1}};
  const Digest digest = digest_of_value(value_of("a", "b"), futures);
  CHECK((digest == digest_of_value(value_of("a", "b"), futures)));
  CHECK((digest != digest_of_value(value_of("c", "b"), futures)));
  CHECK((digest != digest_of_value(value_of("a", "c"), futures)));
  CHECK((digest != digest_of_value(value_of("a", "b"), TaskIds{TaskId{2}})));
}

}  // namespace
}  // namespace weft::detail
