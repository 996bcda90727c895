// Bytes decode as a value or give an Error, and what does decode encodes to something that decodes alike.

#include <array>
#include <deque>
#include <list>
#include <map>
#include <set>

#include <weft/weft.hpp>

#include "common/base/check.hpp"
#include "tests/fuzz/targets.hpp"

namespace fuzz {
namespace {

using namespace weft::detail;

struct Nothing {
  template <class A>
  void serialize(A&) {}
};

struct Everything {
  std::int64_t number = 0;
  std::string text;
  std::vector<double> flat;
  std::vector<bool> flags;
  std::map<std::string, std::set<int>> table;
  std::deque<std::tuple<char, std::optional<std::uint16_t>>> rows;
  std::variant<std::monostate, float, std::list<std::string>> choice;
  std::array<std::pair<int, bool>, 2> pairs{};
  std::vector<Nothing> nothings;
  weft::Buffer<float> buffer;
  weft::Future<int> future;
  std::vector<Everything> children;
  std::unique_ptr<Everything> next;

  template <class A>
  void serialize(A& a) {
    a(number, text, flat, flags, table, rows, choice, pairs, nothings, buffer, future, children, next);
  }
};

Value encoded(const Everything& value) {
  Writer out;
  out(value);
  return out.finish();
}

bool run(std::string_view input) {
  Everything value;
  try {
    value = decode<Everything>({{Bytes{input}, {Bytes{std::string(Value::block_threshold, 'b')}}}, {}});
  } catch (const weft::Error&) {
    return false;
  }
  const Value again = encoded(value);
  WEFT_CHECK(encoded(decode<Everything>({again, {}})).head.view() == again.head.view());
  return true;
}

std::vector<std::string> samples() {
  Everything full{7,
                  "text",
                  {1.5, 2.5},
                  {true, false},
                  {{"key", {1, 2}}},
                  {{'c', 3}},
                  std::list<std::string>{"a"},
                  {},
                  {{}, {}},
                  weft::Buffer<float>{Value::block_threshold / sizeof(float)},
                  {},
                  {},
                  std::make_unique<Everything>()};
  std::fill(full.buffer.begin(), full.buffer.end(), 0.0F);
  full.children.resize(2);
  return {std::string{encoded({}).head.view()}, std::string{encoded(full).head.view()}};
}

}  // namespace

const Target values{run, samples};

}  // namespace fuzz
