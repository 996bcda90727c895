// weft::Serializer, types without a default constructor, shared pointers and time points.

#include <array>
#include <deque>
#include <map>
#include <set>

#include "tests/support/catch.hpp"
#include "tests/unit/client/round_trip.hpp"

namespace values {
namespace {

class Range {
 public:
  Range(int low, int high) : low_{low}, high_{high} {
    if (low >= high) throw std::invalid_argument{"empty range"};
  }
  [[nodiscard]] int low() const { return low_; }
  [[nodiscard]] int high() const { return high_; }
  auto operator<=>(const Range&) const = default;

 private:
  int low_;
  int high_;
};

struct Window {
  const Range range;
  std::string_view name() const { return "window"; }  // NOLINT(readability-convert-member-functions-to-static)
};

struct Cached {
  int value = 0;
  int cache = 0;
};

}  // namespace
}  // namespace values

template <>
struct weft::Serializer<values::Range> {
  static void save(auto& archive, const values::Range& range) { archive(range.low(), range.high()); }
  static values::Range load(auto& archive) {
    int low = 0;
    int high = 0;
    archive(low, high);
    return {low, high};
  }
};

template <>
struct weft::Serializer<values::Window> {
  static void save(auto& archive, const values::Window& window) { archive(window.range, window.name()); }
  static values::Window load(auto& archive) {
    const values::Window window{archive.template read<values::Range>()};
    if (archive.template read<std::string>() != "window") throw std::invalid_argument{"not a window"};
    return window;
  }
};

template <>
struct weft::Serializer<values::Cached> {
  static void save(auto& archive, const values::Cached& cached) { archive(cached.value); }
  static values::Cached load(auto& archive) { return {archive.template read<int>(), -1}; }
};

namespace values {
namespace {

struct Marker {};
struct Job : Marker {
  char name[3];
  Range range;
  Range halves[2];
  std::optional<Range> maybe;
  int last;
};

struct Plan {
  Range range{0, 1};
  Window window{{0, 1}};
  void serialize(auto& archive) { archive(range, window); }
};

TEST_CASE("a type without a default constructor may lie inside any other") {
  const Range range{1, 5};
  CHECK(survives(range));
  CHECK(survives(std::vector{range, Range{2, 3}}));
  CHECK(survives(std::deque{range}));
  CHECK(survives(std::set{range}));
  CHECK(survives(std::map<Range, Range>{{range, Range{2, 3}}}));
  CHECK(survives(std::array{range, Range{2, 3}}));
  CHECK(survives(std::tuple{1, range, std::pair{range, 'a'}}));
  CHECK(survives(std::optional{range}));
  CHECK(survives(std::variant<Range, int>{range}));
  CHECK(survives(std::variant<Range, int>{3}));
  CHECK(survives(std::variant<int, Range>{range}));
  CHECK(*round_trip(std::make_unique<Range>(range)) == range);
  CHECK(*round_trip(std::make_shared<const Range>(range)) == range);
  CHECK(round_trip(std::vector{Window{range}})[0].range == range);
  CHECK(round_trip(Plan{range, {{2, 3}}}).window.range == Range{2, 3});

  const Job job = round_trip(Job{{}, "ab", range, {{1, 3}, {3, 5}}, range, 9});
  CHECK(std::string{job.name} == "ab");
  CHECK(job.halves[1] == Range{3, 5});
  CHECK(job.maybe == range);
  CHECK(job.last == 9);
}

TEST_CASE("a Serializer comes before any other encoding, and its layout needs no made-up object") {
  CHECK(round_trip(Cached{1, 2}).cache == -1);
  CHECK(layout<Cached>() == "{i32}");
  CHECK(layout<std::pair<Range, Window>>() == "{{i32, i32}, {{i32, i32}}}");
}

TEST_CASE("time points keep their clock's count") {
  CHECK(survives(std::chrono::system_clock::now()));
  CHECK(survives(std::chrono::sys_days{std::chrono::days{20'000}}));
  CHECK(layout<std::chrono::sys_seconds>() != layout<std::chrono::seconds>());
}

struct Link {
  int number = 0;
  std::shared_ptr<Link> left{};
  std::shared_ptr<const Link> right{};
};

TEST_CASE("shared pointers to one object still share it") {
  CHECK(round_trip(std::shared_ptr<int>{}) == nullptr);

  auto top = std::make_shared<Link>();
  for (int level = 1; level <= 100; ++level) top = std::make_shared<Link>(Link{level, top, top});
  const std::shared_ptr<Link> copy = round_trip(top);  // As a tree it would have 2^100 nodes.
  CHECK(copy != top);
  CHECK(copy->left == copy->right);
  CHECK(copy->left->number == 99);

  const auto member = round_trip(std::pair{top, std::shared_ptr<int>{top, &top->number}});
  CHECK(*member.second == 100);
}

TEST_CASE("shared pointers may form a cycle") {
  const auto ring = std::make_shared<Link>();
  ring->left = ring;
  const std::shared_ptr<Link> copy = round_trip(ring);
  CHECK(copy->left == copy);
  ring->left = copy->left = nullptr;
}

TEST_CASE("a reference to a shared object that does not exist, or is of another type, is an error") {
  using weft::detail::decode;
  CHECK_THROWS_AS(decode<std::shared_ptr<int>>({encoded(char{2}), {}}), weft::Error);
  const auto number = std::make_shared<char>('a');
  using Mixed = std::pair<std::shared_ptr<char>, std::shared_ptr<std::string>>;
  CHECK_THROWS_AS(decode<Mixed>({encoded(std::pair{number, number}), {}}), weft::Error);
}

TEST_CASE("a chain that is too long for the stack is an error") {
  std::vector<std::shared_ptr<Link>> links{std::make_shared<Link>()};
  while (links.size() < 200'000) links.push_back(std::make_shared<Link>(Link{0, links.back()}));
  CHECK_THROWS_WITH(encoded(links.back()), ContainsSubstring("nested too deeply"));
  while (!links.empty()) links.pop_back();
}

TEST_CASE("what a const pointer leads to does not share memory with the stored value") {
  weft::Buffer<char> buffer(weft::detail::Value::block_threshold);
  std::fill(buffer.begin(), buffer.end(), 'a');
  const weft::detail::Value stored =
      encoded(std::pair{std::make_shared<weft::Buffer<char>>(buffer), std::make_unique<weft::Buffer<char>>(buffer)});
  using Pointers = std::pair<std::shared_ptr<weft::Buffer<char>>, std::unique_ptr<weft::Buffer<char>>>;
  const auto pointers = weft::detail::decode<Pointers>({stored, {}}, true);
  (*pointers.first)[0] = (*pointers.second)[0] = 'b';
  for (const weft::detail::Bytes& block : stored.blocks) CHECK(block.view()[0] == 'a');
}

}  // namespace
}  // namespace values
