// A type arrives whole or is refused, whatever its member functions make it look like.

#include <absl/container/flat_hash_map.h>

#include <array>
#include <complex>
#include <filesystem>
#include <functional>
#include <map>
#include <queue>
#include <set>
#include <unordered_set>

#include "tests/support/catch.hpp"
#include "tests/unit/client/round_trip.hpp"

namespace values {
namespace {

using weft::detail::is_sendable;

struct Labelled {
  double value = 0;
  char label = 0;
  void serialize(auto& archive) { archive(value, label); }
  bool operator==(const Labelled&) const = default;
};

// In several bases, this member lies in the padding and does not change the size.
template <class Base>
struct Aggregated : Base {
  char extra = 0;
};
template <class Base>
class Extended final : public Base {
 public:
  [[nodiscard]] char extra() const { return extra_; }

 private:
  char extra_ = 0;
};
template <class Base>
struct Renamed : Base {
  Renamed() = default;
  explicit Renamed(Base base) : Base{std::move(base)} {}
};

template <class Base>
void check_derived(const Base& base) {
  CHECK_FALSE(is_sendable<Aggregated<Base>>);
  CHECK_FALSE(is_sendable<Extended<Base>>);
  CHECK(stored_form(round_trip(Renamed<Base>{base})) == stored_form(base));
}

TEST_CASE("a derived class is sent as its base only if it adds no member") {
  check_derived(std::vector<double>{1, 2});
  check_derived(std::string{"text"});
  check_derived(std::map<int, int>{{1, 2}});
  check_derived(std::array<int, 2>{1, 2});
  check_derived(std::pair<double, char>{1, 'a'});
  check_derived(std::tuple<char, double>{'a', 1});
  check_derived(std::optional<double>{1});
  check_derived(std::variant<int, double>{2.0});
  check_derived(std::make_shared<int>(1));
  check_derived(std::complex<double>{1, 2});
  check_derived(std::chrono::seconds{3});
  check_derived(std::filesystem::path{"a/b"});
  check_derived(std::priority_queue<int>{});
  check_derived(absl::flat_hash_map<int, int>{{1, 2}});
  check_derived(weft::Buffer<int>{});
  check_derived(weft::Future<int>{});
  check_derived(Labelled{1, 'a'});
}

struct Series : std::vector<double> {
  double dt = 1;
  void serialize(auto& archive) { archive(static_cast<std::vector<double>&>(*this), dt); }
};

struct Shape {
  Shape() = default;
  Shape(const Shape&) = default;
  virtual ~Shape() = default;
  [[nodiscard]] virtual double area() const = 0;
  void serialize(auto& archive) { archive(id); }
  int id = 0;
};
struct Square : Shape {
  [[nodiscard]] double area() const override { return side * side; }
  void serialize(auto& archive) { archive(static_cast<Shape&>(*this), side); }
  double side = 0;
};

TEST_CASE("a derived class with its own serialize passes its base to the archive") {
  const Series series = round_trip(Series{{1, 2}, 0.01});
  CHECK(series.size() == 2);
  CHECK(series.dt == 0.01);

  Square square;
  square.id = 4;
  square.side = 3;
  CHECK(round_trip(square).id == 4);
  CHECK(round_trip(square).area() == 9);
}

template <bool is_declared_whole>
class Histogram {
 public:
  using value_type = long;
  [[nodiscard]] auto begin() const { return bins_.begin(); }
  [[nodiscard]] auto end() const { return bins_.end(); }
  void clear() { bins_.clear(); }
  void insert(std::vector<long>::const_iterator at, long count) { bins_.insert(at, count); }

 private:
  std::vector<long> bins_;
};

struct OpenHistogram {
  using value_type = long;
  std::vector<long> bins;
  double high = 1;
  [[nodiscard]] auto begin() const { return bins.begin(); }
  [[nodiscard]] auto end() const { return bins.end(); }
  void clear() { bins.clear(); }
  void insert(std::vector<long>::const_iterator at, long count) { bins.insert(at, count); }
};

struct Stopwatch {
  using rep = long;
  using period = std::milli;
  long ticks = 0;
  long laps = 0;
  [[nodiscard]] long count() const { return ticks; }
};

struct Impedance {
  using value_type = double;
  double parts[2]{};
  double frequency = 0;
  [[nodiscard]] double real() const { return parts[0]; }
  [[nodiscard]] double imag() const { return parts[1]; }
  void real(double part) { parts[0] = part; }
  void imag(double part) { parts[1] = part; }
};

}  // namespace
}  // namespace values

template <>
struct weft::Serializer<values::Histogram<true>> : weft::ElementsOnly {};

namespace values {
namespace {

TEST_CASE("a class that only has the member functions of another kind is not taken for one") {
  CHECK_FALSE(is_sendable<Histogram<false>>);
  CHECK(round_trip(OpenHistogram{{1}, 50}).high == 50);
  CHECK(round_trip(Stopwatch{1, 2}).laps == 2);
  CHECK(round_trip(Impedance{{1, 2}, 50}).frequency == 50);
}

TEST_CASE("a container that is declared to be only its elements is stored as a standard one is") {
  Histogram<true> histogram;
  histogram.insert(histogram.end(), 7);
  CHECK(stored_form(round_trip(histogram)) == stored_form(std::deque<long>{7}));
}

struct GridWithGhostCells {
  using value_type = double;
  std::vector<double> cells;
  [[nodiscard]] auto begin() const { return cells.begin() + 1; }
  [[nodiscard]] auto end() const { return cells.end() - 1; }
  void clear() { cells.assign(2, 0); }
  void push_back(double cell) { cells.insert(end(), cell); }
};

struct RunningSums {
  using value_type = int;
  std::vector<int> sums;
  [[nodiscard]] auto begin() const { return sums.begin(); }
  [[nodiscard]] auto end() const { return sums.end(); }
  void clear() { sums.clear(); }
  void push_back(int term) { sums.push_back(term + (sums.empty() ? 0 : sums.back())); }
};

class Stack : std::vector<int> {
 public:
  using vector::back, vector::clear, vector::push_back, vector::value_type, vector::vector;
  [[nodiscard]] auto begin() const { return rbegin(); }  // NOLINT(bugprone-derived-method-shadowing-base-method)
  [[nodiscard]] auto end() const { return rend(); }      // NOLINT(bugprone-derived-method-shadowing-base-method)
};

TEST_CASE("a class around a container arrives whole whatever its member functions do to the elements") {
  CHECK(round_trip(GridWithGhostCells{{7, 1, 2, 8}}).cells == std::vector<double>{7, 1, 2, 8});
  CHECK(round_trip(RunningSums{{1, 3, 6}}).sums == std::vector{1, 3, 6});
  CHECK(round_trip(Stack{1, 2}).back() == 2);
}

struct FromAnything {
  template <class T>
  FromAnything(const T& /*value*/) {}
  double number = 0;
};
struct Uncountable {
  FromAnything rate = 1.0;
  int steps = 10;
};

TEST_CASE("a struct whose members cannot be counted is not taken for an empty one") {
  CHECK_FALSE(is_sendable<Uncountable>);
}

struct Vertex;
struct ById {
  bool operator()(const std::shared_ptr<Vertex>& a, const std::shared_ptr<Vertex>& b) const;
};
struct Vertex {
  std::set<std::shared_ptr<Vertex>, ById> next;
  int id = 0;
};
bool ById::operator()(const std::shared_ptr<Vertex>& a, const std::shared_ptr<Vertex>& b) const {
  return a->id < b->id;
}

TEST_CASE("keys that collide on arrival are an error") {
  const auto first = std::make_shared<Vertex>(Vertex{{}, 1});
  const auto second = std::make_shared<Vertex>(Vertex{{}, 2});
  first->next = {second};
  second->next = {first, second};  // When these two arrive, neither has its id yet.
  CHECK_THROWS_WITH(round_trip(first), ContainsSubstring("arrived as equal"));
  second->next.clear();
}

struct Modulo {
  int base = 10;
  bool operator()(int a, int b) const { return a % base < b % base; }
  std::size_t operator()(int a) const { return static_cast<std::size_t>(a % base); }
};

TEST_CASE("a container whose comparator or hash function has state is refused") {
  CHECK_FALSE(is_sendable<std::set<int, Modulo>>);
  CHECK_FALSE(is_sendable<std::map<int, int, std::function<bool(int, int)>>>);
  CHECK_FALSE(is_sendable<std::set<int, bool (*)(int, int)>>);
  CHECK_FALSE(is_sendable<std::priority_queue<int, std::vector<int>, Modulo>>);
  CHECK_FALSE(is_sendable<std::unordered_set<int, Modulo>>);
  CHECK_FALSE(is_sendable<std::unordered_set<int, std::hash<int>, Modulo>>);
  CHECK_FALSE(is_sendable<absl::flat_hash_map<int, int, Modulo>>);
  CHECK_FALSE(is_sendable<Renamed<std::set<int, Modulo>>>);
}

}  // namespace
}  // namespace values
