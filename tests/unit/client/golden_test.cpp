// Checkpoints are keyed by the bytes of values and store their layouts. The expected texts came from the headers of
// release 0.1.0, on x86-64, and must never change.

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/container/inlined_vector.h>
#include <google/protobuf/duration.pb.h>

#include <array>
#include <complex>
#include <deque>
#include <filesystem>
#include <forward_list>
#include <list>
#include <map>
#include <memory_resource>
#include <queue>
#include <set>
#include <stack>
#include <unordered_map>

#include "tests/support/catch.hpp"
#include "tests/unit/client/round_trip.hpp"

namespace values {
namespace {

enum class Colour : std::uint16_t { red, green };

struct Node {
  int weight = 0;
  std::vector<Node> children;
  double grid[2] = {1, 2};
  void serialize(auto& archive) { archive(weight, children, grid); }
};
struct Nothing {
  void serialize(auto&) {}
};
struct NamedNode : Node {};
struct Series : std::vector<double> {
  using vector::vector;
};
struct VirtualSeries : std::vector<double> {
  using vector::vector;
  virtual ~VirtualSeries() = default;
};
struct Table : absl::flat_hash_map<int, char> {};
struct Queue : std::queue<char> {
  using queue::queue;
};
struct Samples : weft::Buffer<char> {};

class Hidden : std::vector<int> {
 public:
  using vector::begin, vector::end, vector::clear, vector::insert, vector::value_type, vector::vector;
};

struct Bag {
  using value_type = int;
  std::vector<int> items;
  [[nodiscard]] auto begin() const { return items.begin(); }
  [[nodiscard]] auto end() const { return items.end(); }
  void clear() { items.clear(); }
  void insert(std::vector<int>::const_iterator at, int item) { items.insert(at, item); }
};

template <class Derived>
struct HasFields {  // NOLINT(bugprone-crtp-constructor-accessibility)
  void serialize(auto& archive) { static_cast<Derived*>(this)->fields(archive); }
};
struct Particle : HasFields<Particle> {
  char charge = 3;
  void fields(auto& archive) { archive(charge); }
};

google::protobuf::Duration message() {
  google::protobuf::Duration duration;
  duration.set_seconds(12);
  return duration;
}

weft::Buffer<std::int16_t> buffer() {
  weft::Buffer<std::int16_t> elements(2);
  elements[0] = 1;
  elements[1] = 2;
  return elements;
}

template <class T>
void check_form(const T& value, const std::string& expected) {
  CHECK(stored_form(value) == expected);
  CHECK(stored_form(round_trip(value)) == expected);
}

TEST_CASE("numbers and text keep their stored form") {
  check_form(std::tuple{true, 'x', std::int8_t{-1}, 2U, -3L, Colour::green},
             "{bool, char, i8, u32, i64, u16} 0178ff02000000fdffffffffffffff0100");
  check_form(std::pair{0.5F, 0.25}, "{f32, f64} 0000003f000000000000d03f");
  check_form(std::complex<float>{1, 2}, "{f32, f32} 0000803f00000040");
  check_form(std::chrono::milliseconds{5}, "i64 * 1/1000 s 0500000000000000");
  check_form(std::string{"ab"}, "[char] 026162");
  check_form(std::u16string{u"a"}, "[u16] 026100");
  check_form(std::string(70'000, 'x'), "[char] f0a204 +70000");
  check_form(std::filesystem::path{"a/b"}, "[char] 03612f62");
}

TEST_CASE("standard containers keep their stored form") {
  check_form(std::vector<std::int16_t>{1, 2}, "[i16] 0401000200");
  check_form(std::vector<bool>{true, false}, "[bool] 020100");
  check_form(std::vector<std::string>{"a", ""}, "[[char]] 02016100");
  check_form(std::vector<std::complex<float>>{{1, 2}}, "[{f32, f32}] 010000803f00000040");
  check_form(std::pmr::vector<char>{'a'}, "[char] 0161");
  check_form(std::array<char, 2>{'a', 'b'}, "[2 x char] 6162");
  check_form(std::array<int, 0>{}, "[0 x i32] 00");
  check_form(std::deque<std::int16_t>{1, 2}, "[i16] 0201000200");
  check_form(std::list<char>{'a', 'b'}, "[char] 026162");
  check_form(std::forward_list<char>{'a', 'b'}, "[char] 026162");
  check_form(std::set<char, std::greater<>>{'a', 'b'}, "[char] 026261");
  check_form(std::multimap<char, bool>{{'a', true}, {'a', false}}, "[{char, bool}] 0261016100");
  check_form(std::unordered_map<std::string, char>{{"k", 'v'}}, "[{[char], char}] 01016b76");
  check_form(std::stack<char>{std::deque<char>{'a', 'b'}}, "[char] 026162");
  check_form(std::priority_queue<char>{std::less<char>{}, std::vector<char>{'b', 'a'}}, "[char] 026261");
}

TEST_CASE("wrappers and structs keep their stored form") {
  check_form(std::optional<char>{}, "char? 00");
  check_form(std::optional<char>{'a'}, "char? 0161");
  check_form(std::make_unique<char>('a'), "char? 0161");
  check_form(std::variant<std::monostate, char>{}, "({} | char) 0000");
  check_form(std::variant<int, char>{'a'}, "(i32 | char) 0161");
  check_form(std::tuple<>{}, "{} 00");
  check_form(
      Node{1, {Node{}}},
      "{i32, [...], [2 x f64]} 01000000010000000000000000000000f03f0000000000000040000000000000f03f0000000000000040");
  check_form(Nothing{}, "{} 00");
  check_form(Particle{}, "{char} 03");
  check_form(message(), "protobuf 02080c");
  check_form(buffer(), "[i16] 0401000200");
  check_form(weft::Future<int>{}, "opaque 00");
}

TEST_CASE("Abseil's containers keep their stored form") {
  check_form(absl::flat_hash_map<char, bool>{{'a', true}}, "[{char, bool}] 016101");
  check_form(absl::flat_hash_set<std::string>{"a"}, "[[char]] 010161");
  check_form(absl::btree_map<std::string, char>{{"a", 'b'}}, "[{[char], char}] 01016162");
  check_form(absl::InlinedVector<std::int16_t, 4>{1, 2}, "[i16] 0401000200");
}

TEST_CASE("classes that add no member keep their stored form") {
  check_form(NamedNode{}, "{i32, [{i32, [...], [2 x f64]}], [2 x f64]} 0000000000000000000000f03f0000000000000040");
  check_form(Series{0.5}, "[f64] 08000000000000e03f");
  check_form(VirtualSeries{0.5}, "[f64] 08000000000000e03f");
  check_form(Table{{{1, 'a'}}}, "[{i32, char}] 010100000061");
  check_form(Queue{std::deque<char>{'a'}}, "[char] 0161");
  check_form(Samples{}, "[char] 00");
  check_form(Hidden{1, 2}, "[i32] 020100000002000000");
  check_form(Bag{{1, 2}}, "[i32] 020100000002000000");
}

}  // namespace
}  // namespace values
