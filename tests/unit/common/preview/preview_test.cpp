// Calls are shown from their encoded arguments and their function's schema.

#include <chrono>
#include <complex>
#include <filesystem>
#include <list>
#include <map>
#include <mutex>
#include <random>
#include <set>
#include <stack>

#include <weft/buffer.hpp>
#include <weft/detail/function.hpp>

#include "common/preview/call_preview.hpp"
#include "tests/support/catch.hpp"

namespace weft::detail {
namespace {

using namespace std::chrono_literals;
using Catch::Matchers::EndsWith;
using Catch::Matchers::StartsWith;

struct Point {
  int x;
  double y;
};
struct Tree {
  int value;
  std::vector<Tree> children;
};
enum class Colour : std::uint8_t { red, green };

class Sample {
 public:
  Sample() = default;
  Sample(int id, std::string path) : id_{id}, path_{std::move(path)} {}
  template <class Archive>
  void serialize(Archive& archive) {
    archive(id_);
    if (id_ != 0) archive(path_);
  }

 private:
  int id_ = 0;
  std::string path_;
};
const std::string sample{type_name<Sample>()};

template <class... Ts>
struct Encoded {
  using Call = Signature<void, Ts...>;

  explicit Encoded(const Ts&... values) {
    Writer out;
    Call::write_all(out, values...);
    hints = PreviewHints::of(out);
    arguments = out.finish();
  }
  /// As the scheduler shows the call.
  [[nodiscard]] std::string text() const {
    return preview_call({"f", arguments, {}, hints}, decode_schema(encode_schema(&Call::template schema<>)));
  }
  [[nodiscard]] std::string decoded_text() const {
    return preview_call({"f", arguments, {}, hints}, schema_table(&Call::template schema<>), Decoding::allowed);
  }

  Value arguments;
  PreviewHints hints;
};

template <class... Ts>
std::string shown(const Ts&... values) {
  return Encoded<Ts...>{values...}.text();
}

TEST_CASE("a preview shows each kind of value, in the order of the parameters") {
  CHECK(shown() == "f");
  CHECK(shown(-7, 0.1, true, 'x', std::uint8_t{200}, 2.5F, Colour::green) == "f(-7, 0.1, true, 'x', 200, 2.5, 1)");
  CHECK(shown(std::string{"a.txt"}, std::filesystem::path{"/data/b"}) == R"(f("a.txt", "/data/b"))");
  CHECK(shown(Point{1, 2.5}, std::pair{1, 'c'}, std::complex{1.0, -1.0}) == "f({1, 2.5}, {1, 'c'}, {1, -1})");
  CHECK(shown(std::vector{1, 2}, std::list{3}, std::array{4, 5}, std::set<int>{}) == "f([1, 2], [3], [4, 5], [])");
  CHECK(shown(std::map<std::string, int>{{"a", 1}, {"b", 2}}, std::stack<int>{{1}}) == R"(f({"a": 1, "b": 2}, [1]))");
  CHECK(shown(std::optional<int>{}, std::optional{3}, std::variant<int, std::string>{"v"}) == R"(f(null, 3, "v"))");
  CHECK(shown(15ms, 2min, std::monostate{}, std::array<int, 0>{}, 1) == "f(15 ms, 2 min, {}, [], 1)");
  CHECK(shown(Tree{1, {{2, {}}}}, Future<int>{}) == "f({1, [{2, []}]}, <empty future>)");
  const auto shared = std::make_shared<int>(5);
  CHECK(shown(0, shared, shared) == "f(0, 5, <shared>)");
}

TEST_CASE("a preview escapes text, and keeps the end of a long one") {
  CHECK(shown(std::string{"a\n\"\x1b\xff\xc3\xa9"}) == "f(\"a\\n\\\"\\x1b\\xff\xc3\xa9\")");
  const std::string text = shown("/scratch/" + std::string(5000, 'x') + "/sample-17.fq");
  CHECK_THAT(text, StartsWith("f(\"/scratch/x") && EndsWith("x/sample-17.fq\")"));
  CHECK(text.size() < 320);
}

TEST_CASE("a preview of large values is short, and still has the arguments after them") {
  CHECK(shown(17, std::vector<double>(1'000'000), std::string(1 << 20, 'x'), Buffer<Point>(3), 4) ==
        "f(17, [1000000 elements], <text of 1 MiB>, [3 elements], 4)");
  CHECK(shown(std::vector<int>(100, 1)) == "f([1, 1, 1, 1, 1, 1, 1, 1, ... 92 more])");
  const std::string text = shown(17, std::vector<std::string>(100'000, "name"), 4);
  CHECK_THAT(text, StartsWith(R"(f(17, ["name", )") && EndsWith("99992 more], 4)"));

  Tree deep{0, {}};
  for (int i = 1; i < 200; ++i) deep = {i, {deep}};
  CHECK(shown(deep).size() < 500);
}

TEST_CASE("a type with its own encoding hides no other argument, and shows its fields where it may be decoded") {
  const Encoded first{Sample{17, "a"}, 1};
  CHECK(first.text() == "f(" + sample + "{...}, 1)");
  CHECK(first.decoded_text() == "f(" + sample + R"({17, "a"}, 1))");

  const Encoded middle{17, 1, Sample{}, std::string{"after"}};
  CHECK(middle.text() == "f(17, 1, " + sample + R"({...}, "after"))");
  CHECK(middle.decoded_text() == "f(17, 1, " + sample + R"({0}, "after"))");

  const Encoded between{Sample{1, "a"}, Sample{}, 2, Sample{}, 3};
  CHECK(between.text() == "f(" + sample + "{...}, " + sample + "{...}, ..., ..., 3)");
}

struct Guarded {
  std::mutex mutex;
  int value = 4;
  template <class Archive>
  void serialize(Archive& archive) {
    archive(value);
  }
};

TEST_CASE("a type that cannot be moved has a preview too") {
  CHECK_THAT(Encoded{std::make_shared<Guarded>()}.decoded_text(), EndsWith("Guarded{4})"));
}

TEST_CASE("a preview has the label and the place in a map, also without the arguments") {
  const Value none;
  CHECK(preview_call({"f", none, {}, {.map_position = 1}, "a\nb"}, schema_table(&Encoded<int>::Call::schema<>)) ==
        R"(f(...) [label "a\nb", item 0 of a map])");
}

TEST_CASE("any bytes give a short preview of one line, and any schema is safe") {
  using Call = Signature<void, Tree, std::map<std::string, std::optional<Point>>, std::vector<Sample>, std::string>;
  const std::string schema = encode_schema(&Call::schema<>);
  std::mt19937 random{20};
  for (int round = 0; round < 5000; ++round) {
    std::string head(random() % 200, '\0');
    for (char& byte : head) byte = static_cast<char>(random() % (round % 2 == 0 ? 4 : 256));
    std::string damaged = schema;
    damaged[random() % damaged.size()] = static_cast<char>(random() % 20);
    const Value arguments{Bytes{head}};
    const EncodedCall call{"f", arguments, {}, {.tail = static_cast<std::uint32_t>(random() % 2000)}};
    const std::string text = preview_call(call, schema_table(&Call::schema<>), Decoding::allowed);
    REQUIRE((text.size() < 3000 && text.find('\n') == std::string::npos));
    REQUIRE(preview_call(call, decode_schema(damaged)).size() < 3000);
  }
}

}  // namespace
}  // namespace weft::detail
