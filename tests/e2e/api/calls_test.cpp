// What can be a task, and what its parameters can be.

#include <array>
#include <functional>
#include <numeric>
#include <span>

#include "tests/e2e/support/e2e.hpp"

namespace e2e {
namespace {

struct Model {
  long weight = 0;

  [[nodiscard]] long predict(long x) const { return weight * x; }
  [[nodiscard]] long never_throws() const noexcept { return weight + 1; }
  [[nodiscard]] long of_lvalue() const& { return weight + 2; }
  [[nodiscard]] long of_rvalue() && { return std::exchange(weight, 0) + 3; }
  [[nodiscard]] const long& reference() const { return weight; }
  long train(long step) { return weight += step; }
  [[nodiscard]] long overloaded(long x) const { return x; }
  [[nodiscard]] long overloaded() const { return weight; }
  template <class T>
  [[nodiscard]] T scaled(T x) const {
    return static_cast<T>(weight) * x;
  }
  [[nodiscard]] long forgotten() const { return -weight; }
  static Model load(long weight) { return {weight}; }
};
constexpr auto overload = static_cast<long (Model::*)() const>(&Model::overloaded);
WEFT_TASK(Model::predict);
WEFT_TASK(Model::never_throws, "model.v2");
WEFT_TASK(&Model::of_lvalue);
WEFT_TASK(Model::of_rvalue);
WEFT_TASK(Model::reference);
WEFT_TASK(Model::train);
WEFT_TASK(static_cast<long (Model::*)() const>(&Model::overloaded));
WEFT_TASK(Model::scaled<double>);
WEFT_TASK(Model::load);

TEST_CASE_METHOD(Sandbox, "a member function runs on a copy of its object") {
  const weft::Client client = local_cluster(2, 1);
  const Model model{10};
  CHECK(client.submit(&Model::predict, model, 2).get() == 20);
  CHECK(client.submit(&Model::never_throws, model).get() == 11);
  CHECK(client.submit(&Model::of_lvalue, std::cref(model)).get() == 12);
  CHECK(client.submit(&Model::of_rvalue, model).get() == 13);
  CHECK(client.submit(&Model::reference, std::make_shared<Model>(model)).get() == 10);
  CHECK(client.submit(overload, model).get() == 10);
  CHECK(client.submit(&Model::scaled<double>, model, 0.5).get() == 5);
  CHECK_THROWS_WITH(client.submit(&Model::reference, std::shared_ptr<Model>{}).get(), ContainsSubstring("null"));

  const weft::Future<Model> loaded = client.submit(&Model::load, 3);
  CHECK(client.submit(&Model::train, loaded, 1).get() == 4);
  CHECK(client.submit(&Model::predict, loaded, client.submit(inc, 1)).get() == 6);

  CHECK(client.gather(client.map(&Model::predict, {Model{1}, Model{2}}, 5)) == std::vector<long>{5, 10});
  CHECK(client.gather(client.gang(&Model::predict, std::vector{loaded, loaded}, 5)) == std::vector<long>{15, 15});
  CHECK(client.run(&Model::predict, model, 3).at("w-1") == 30);
}

struct Shape {
  Shape() = default;
  Shape(const Shape&) = default;
  virtual ~Shape() = default;
  [[nodiscard]] virtual long area() const { return 0; }
  [[nodiscard]] virtual long forgotten() const { return 0; }
  [[nodiscard]] long twice_the_area() const { return 2 * area(); }
  void serialize(auto&) {}
};
struct Padding {
  long unused = 0;
};
struct Square : Padding, Shape {
  long side = 3;
  [[nodiscard]] long area() const override { return side * side; }
  void serialize(auto& archive) { archive(side); }
};
WEFT_TASK(Shape::area);
WEFT_TASK(Square::twice_the_area);

// This type is not a value, but its member functions can still be registered.
struct Unsendable {
  long* counter;
  void add(long step) { *counter += step; }  // NOLINT(readability-make-member-function-const)
};
WEFT_TASK(Unsendable::add);

TEST_CASE_METHOD(Sandbox, "the object of an inherited or virtual member function keeps its class") {
  const weft::Client client = local_cluster(1, 1);
  Square square;
  square.side = 4;
  CHECK(client.submit(&Shape::area, Shape{}).get() == 0);
  CHECK(client.submit(&Shape::area, square).get() == 16);
  CHECK(client.submit(&Square::twice_the_area, client.scatter(square)).get() == 32);

  const Shape& as_base = square;
  CHECK_THROWS_WITH(client.submit(&Shape::area, as_base), ContainsSubstring("derived class"));
  CHECK_THROWS_WITH(client.submit([](const Shape& shape) { return shape.area(); }, as_base),
                    ContainsSubstring("derived class"));
  CHECK_THROWS_WITH(client.scatter(as_base), ContainsSubstring("derived class"));
  CHECK_THROWS_WITH(client.submit(&Shape::area, std::cref(as_base)), ContainsSubstring("derived class"));
}

struct Filter {
  Filter() = default;
  Filter(const Filter&) = default;
  virtual ~Filter() = default;
  virtual long operator()(long x) const { return x; }
  void serialize(auto&) {}
};
struct Doubling : Filter {
  long operator()(long x) const override { return 2 * x; }
};

TEST_CASE_METHOD(Sandbox, "a function object is never sliced to its base") {
  const weft::Client client = local_cluster(1, 1);
  const Doubling doubling;
  const Filter& as_base = doubling;
  CHECK(client.submit(doubling, 3).get() == 6);
  CHECK_THROWS_WITH(client.submit(as_base, 3), ContainsSubstring("derived class"));
  CHECK_THROWS_WITH(client.map(as_base, {3L}), ContainsSubstring("derived class"));
  CHECK_THROWS_WITH(client.submit(inc, 2).then(as_base), ContainsSubstring("derived class"));
}

struct WithScratch {
  mutable weft::Buffer<long> scratch;
  [[nodiscard]] long bump() const { return ++scratch[0]; }
};
WEFT_TASK(WithScratch::bump);

TEST_CASE_METHOD(Sandbox, "a mutable member does not share memory with a stored value") {
  const weft::Client client = local_cluster(1, 1);
  WithScratch object{weft::Buffer<long>(large)};
  object.scratch[0] = 0;
  const auto stored = client.scatter(std::move(object));
  for (int call = 0; call < 3; ++call) CHECK(client.submit(&WithScratch::bump, stored).get() == 1);
}

struct Scale {
  long factor;
  long operator()(long x) const { return factor * x; }
};
struct Append {
  std::string ending;
  auto operator()(const auto& text) const { return text + ending; }
};
struct Accumulate {
  std::unique_ptr<long> sum;
  long operator()(long x, long times = 1) { return *sum += x * times; }
};
struct Await {
  weft::Future<long> first;
  long operator()(const weft::Future<long>& second) && { return first.get() + second.get(); }
};

TEST_CASE_METHOD(Sandbox, "a function object travels with each call") {
  const weft::Client client = local_cluster(2, 1);
  CHECK(client.submit(Scale{2}, 21).get() == 42);
  CHECK(client.submit(Scale{3}, client.submit(Scale{2}, 1)).get() == 6);
  CHECK(client.submit(Append{"!"}, "hello").get() == "hello!");
  CHECK(client.submit(std::plus<>{}, 1, 2).get() == 3);
  CHECK(client.submit(Await{client.submit(inc, 1)}, client.submit(inc, 2)).get() == 5);
  CHECK(client.gather(client.map(Accumulate{std::make_unique<long>(10)}, {1L, 2L})) == std::vector<long>{11, 12});
  CHECK(client.gather(client.gang(Scale{2}, {1L, 2L})) == std::vector<long>{2, 4});
  CHECK(client.run(Scale{2}, 4).at("w-0") == 8);
}

template <class T, class U = T>
T twice(T x) {
  return 2 * x;
}
WEFT_TASK(twice<long, int>);
long by_address(long x) { return x + 1; }
WEFT_TASK(&by_address, "by.address");
long by_variable(long x) { return x + 2; }
constexpr auto variable = &by_variable;
WEFT_TASK(variable);
std::string left_out(const std::string& text) { return text; }

TEST_CASE_METHOD(Sandbox, "a function that is not registered is named") {
  const weft::Client client = local_cluster(1, 1);
  CHECK(client.submit(twice<long, int>, 2).get() == 4);
  CHECK(client.submit(by_address, 2).get() == 3);
  CHECK(client.submit(by_variable, 2).get() == 4);
  CHECK_THROWS_WITH(client.submit(left_out, ""), ContainsSubstring("WEFT_TASK(e2e::left_out);"));
  CHECK_THROWS_WITH(client.submit(twice<unsigned>, 2), ContainsSubstring("(e2e::twice<unsigned int, unsigned int>);"));
  CHECK_THROWS_WITH(client.submit(&Model::forgotten, Model{}), ContainsSubstring("WEFT_TASK(e2e::Model::forgotten);"));
  CHECK_THROWS_WITH(client.submit(&Shape::forgotten, Shape{}),
                    ContainsSubstring("virtual") && ContainsSubstring("Shape"));
  CHECK_THROWS_WITH(client.submit(static_cast<long (*)()>(nullptr)), ContainsSubstring("null"));
}

std::string bracketed(std::string_view text) { return '[' + std::string{text} + ']'; }
WEFT_TASK(bracketed);
long sum_of(std::span<const long> values) { return std::accumulate(values.begin(), values.end(), 0L); }
WEFT_TASK(sum_of);

TEST_CASE_METHOD(Sandbox, "a parameter that is a view takes what it can view, and futures of that") {
  const weft::Client client = local_cluster(1, 1);
  CHECK(client.submit(bracketed, "a").get() == "[a]");
  CHECK(client.submit(bracketed, std::string_view{"abc"}.substr(1, 1)).get() == "[b]");
  CHECK(client.submit(bracketed, client.submit(bracketed, std::string{"c"})).get() == "[[c]]");

  std::array<long, 3> few{1, 2, 3};
  weft::Buffer<long> buffer(1);
  buffer[0] = 7;
  CHECK(client.submit(sum_of, few).get() == 6);
  CHECK(client.submit(sum_of, std::span{few}.subspan(1)).get() == 5);
  CHECK(client.submit(sum_of, numbers(large, 1)).get() == large_total);
  CHECK(client.submit(sum_of, client.submit(numbers, large, 1)).get() == large_total);
  CHECK(client.submit(sum_of, client.map(inc, few)).get() == 9);
  CHECK(client.submit(sum_of, client.scatter(buffer)).get() == 7);
  CHECK(client.submit([](auto view) { return view.back(); }, std::span{few}).get() == 3);

  const auto second = [](std::span<const std::string, 2> words) { return words[1]; };
  CHECK(client.submit(second, std::array<std::string, 2>{"a", "b"}).get() == "b");
  CHECK_THROWS_WITH(client.submit(second, std::vector<std::string>{"a"}).get(), ContainsSubstring("length"));
}

struct Celsius {
  explicit Celsius(double value) : degrees{value} {}
  const double degrees;
};

}  // namespace
}  // namespace e2e

template <>
struct weft::Serializer<e2e::Celsius> {
  static void save(auto& archive, const e2e::Celsius& value) { archive(value.degrees); }
  static e2e::Celsius load(auto& archive) { return e2e::Celsius{archive.template read<double>()}; }
};

namespace e2e {
namespace {

TEST_CASE_METHOD(Sandbox, "parameters and results need no default constructor") {
  const weft::Client client = local_cluster(2, 1);
  const auto warm = [](const Celsius& start, Celsius step) { return Celsius{start.degrees + step.degrees}; };
  const auto warmed = client.map(warm, std::vector{Celsius{1}, Celsius{2}}, client.scatter(Celsius{10}));
  CHECK(client.gather(warmed)[1].degrees == 12);
  CHECK(client.submit([](const std::vector<Celsius>& all) { return all[0].degrees; }, warmed).get() == 11);
  CHECK(client.run(warm, Celsius{1}, Celsius{2}).at("w-0").degrees == 3);
}

TEST_CASE_METHOD(Sandbox, "shared pointers to one object share it across the arguments of a call") {
  const weft::Client client = local_cluster(1, 1);
  const auto same = [](const std::shared_ptr<long>& a, const std::shared_ptr<long>& b) { return a == b; };
  const auto one = std::make_shared<long>(1);
  const auto another = std::make_shared<long>(1);
  CHECK(client.gather(client.map(same, {another, one, another}, one)) == std::vector{false, true, false});
}

}  // namespace
}  // namespace e2e
