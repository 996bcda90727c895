// What can travel, where it goes, and when it is forgotten.

#include <google/protobuf/duration.pb.h>
#include <unistd.h>
#include <thread>

#include <algorithm>
#include <array>
#include <deque>
#include <limits>
#include <list>
#include <numeric>
#include <set>
#include <unordered_map>

#include "tests/e2e/support/e2e.hpp"

namespace e2e {
namespace {

enum class Colour : std::uint8_t { red, green };

struct Node {
  std::string label;
  std::vector<Node> children;

  bool operator==(const Node& other) const { return label == other.label && children == other.children; }
  template <class Archive>
  void serialize(Archive& archive) {
    archive(label, children);
  }
};

struct Parcel {
  std::map<std::string, weft::Future<std::vector<long>>> parts;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(parts);
  }
};

/// Sends the value to a task, on to a second, and back.
template <class T>
T round_trip(const weft::Client& client, T value) {       // NOLINT(performance-unnecessary-value-param)
  const auto echo = [](T received) { return received; };  // NOLINT(performance-unnecessary-value-param)
  return on(client, "w-1").submit(echo, on(client, "w-0").submit(echo, std::move(value))).get();
}

template <class T>
bool survives(const weft::Client& client, const T& value) {
  return round_trip(client, value) == value;
}

weft::Buffer<long> filled_buffer(std::size_t count) {
  weft::Buffer<long> buffer(count);
  std::iota(buffer.data(), buffer.data() + count, 1L);
  return buffer;
}
WEFT_TASK(filled_buffer);

long buffer_total(const weft::Buffer<long>& buffer) { return std::accumulate(buffer.begin(), buffer.end(), 0L); }
WEFT_TASK(buffer_total);

long overwrite_buffer(weft::Buffer<long> buffer) {
  std::fill_n(buffer.data(), buffer.size(), 0);
  return buffer_total(buffer);
}
WEFT_TASK(overwrite_buffer);

Parcel make_parcel() { return {{{"numbers", weft::get_client().submit(numbers, large, 1)}}}; }
WEFT_TASK(make_parcel);

long open_parcel(const Parcel& parcel) { return total(parcel.parts.at("numbers").get()); }
WEFT_TASK(open_parcel);

std::string where_with(const weft::Buffer<long>& /*input*/) { return where(); }
WEFT_TASK(where_with);

TEST_CASE_METHOD(Sandbox, "numbers and strings and containers and structs arrive unchanged") {
  const weft::Client client = local_cluster(2, 1);
  CHECK(survives(client, std::numeric_limits<std::int64_t>::min()));
  CHECK(survives(client, std::tuple{true, 'x', 0.1F, -1e300, Colour::green}));
  CHECK(survives(client, std::string{}));
  CHECK(survives(client, std::string{"a\0b\xff", 4}));
  CHECK(survives(client, std::string(mebibyte, 'x')));
  CHECK(survives(client, std::vector<bool>{true, false, true}));
  CHECK(survives(client, std::vector<std::vector<long>>{{}, {1}, numbers(large, 0)}));
  CHECK(survives(client, std::pair{std::array{1, 2, 3}, std::deque{4.5, 6.5}}));
  CHECK(survives(client, std::map<std::string, std::list<int>>{{"a", {1, 2}}, {"b", {}}}));
  CHECK(survives(client, std::unordered_map<int, std::set<int>>{{1, {2, 3}}, {4, {5}}}));
  CHECK(survives(client, std::vector<std::optional<int>>{std::nullopt, 3}));
  CHECK(survives(client, std::vector<std::variant<int, std::string>>{1, "one"}));
  CHECK(survives(client, Node{"root", {{"left", {{"leaf", {}}}}, {"right", {}}}}));
}

TEST_CASE_METHOD(Sandbox, "owning pointers and protobuf messages arrive unchanged") {
  const weft::Client client = local_cluster(2, 1);
  CHECK(round_trip(client, std::unique_ptr<long>{}) == nullptr);
  const std::unique_ptr<long> pointer = round_trip(client, std::make_unique<long>(7));
  REQUIRE(pointer != nullptr);
  CHECK(*pointer == 7);

  google::protobuf::Duration message;
  message.set_seconds(12);
  message.set_nanos(34);
  CHECK(round_trip(client, message).SerializeAsString() == message.SerializeAsString());
}

TEST_CASE_METHOD(Sandbox, "a buffer moves between workers and is not changed by a task that writes to it") {
  const weft::Client client = local_cluster(2, 1);
  const long count = GENERATE(0L, 5L, 1L << 20);
  const long sum = count * (count + 1) / 2;
  const auto buffer = on(client, "w-0").submit(filled_buffer, count);
  for (const std::string& worker : worker_names(client)) {
    CHECK(on(client, worker).submit(overwrite_buffer, buffer).get() == 0);
    CHECK(on(client, worker).submit(buffer_total, buffer).get() == sum);
  }
  CHECK(buffer_total(buffer.get()) == sum);
  CHECK(buffer_total(round_trip(client, filled_buffer(count))) == sum);
}

TEST_CASE_METHOD(Sandbox, "a large value passes between workers without visiting the client") {
  const weft::Client client = local_cluster(2, 1);
  const std::uint64_t bytes = 64 * mebibyte;
  const std::uint64_t before = resident_bytes(::getpid());
  const auto buffer = on(client, "w-0").submit(filled_buffer, bytes / sizeof(long));
  buffer.wait();
  CHECK(on(client, "w-1").submit(where_with, buffer).get() == "w-1");
  CHECK(resident_bytes(::getpid()) < before + bytes / 2);
}

TEST_CASE_METHOD(Sandbox, "a task goes to the worker that holds its large input") {
  const weft::Client client = local_cluster(3, 1);
  for (const std::string& source : worker_names(client)) {
    const auto buffer = on(client, source).submit(filled_buffer, mebibyte);
    for (int repeat = 0; repeat < 3; ++repeat) CHECK(client.submit(where_with, buffer).get() == source);
  }
}

TEST_CASE_METHOD(Sandbox, "a future inside a value keeps its result until the value is forgotten") {
  const weft::Client client = local_cluster(2, 1);
  weft::Future<Parcel> parcel;
  SECTION("made by a task") { parcel = on(client, "w-0").submit(make_parcel); }
  SECTION("scattered") { parcel = client.scatter(Parcel{{{"numbers", client.submit(numbers, large, 1)}}}); }
  parcel.wait();
  reach_every_worker(client);

  CHECK(on(client, "w-1").submit(open_parcel, parcel).get() == large_total);
  CHECK(open_parcel(parcel.get()) == large_total);
  parcel = {};
  await_task_count(client, "held", 0);
}

TEST_CASE_METHOD(Sandbox, "what nobody holds is forgotten but still counted") {
  const weft::Client client = local_cluster(2, 1);
  {
    const auto small = client.map(inc, numbers(500, 0));
    const auto big = client.submit(numbers, large, 1);
    CHECK(client.submit(total, small).get() == 500 * 501 / 2);
    CHECK(client.submit(total, big).get() == large_total);
    CHECK_THROWS_AS(client.submit(fail_with, "no").get(), weft::TaskFailed);
    CHECK(task_count(client, "held") >= 501);
  }
  await_task_count(client, "held", 0);
  await_task_count(client, "finished", 503);
  for (const char* state : {"waiting", "running", "seceded"}) await_task_count(client, state, 0);
  CHECK(task_count(client, "failed") == 1);
}

TEST_CASE_METHOD(Sandbox, "threads may write to a buffer that their task took by value") {
  const weft::Client client = local_cluster(1, 1);
  const auto zeros = client.submit([] {
    weft::Buffer<long> buffer{large};
    std::fill(buffer.begin(), buffer.end(), 0);
    return buffer;
  });
  const auto mark_all = [](weft::Buffer<long> buffer) {
    const auto mark = [&buffer](long first) {
      for (long i = first; i < first + large / 2; ++i) buffer[i] = 1;
    };
    std::thread other{mark, large / 2};
    mark(0);
    other.join();
    return std::count(buffer.begin(), buffer.end(), 1);
  };
  CHECK(client.submit(mark_all, zeros).get() == large);
  CHECK(zeros.get()[0] == 0);
}

struct Shape {
  virtual ~Shape() = default;
  template <class A>
  void serialize(A&) {}
};
struct Circle : Shape {};

TEST_CASE_METHOD(Sandbox, "a pointer to a derived object is refused rather than sliced") {
  const weft::Client client = local_cluster(1, 1);
  const auto take = [](std::unique_ptr<Shape> shape) { return shape != nullptr; };
  CHECK(client.submit(take, std::make_unique<Shape>()).get());
  CHECK_THROWS_WITH(client.submit(take, std::make_unique<Circle>()), ContainsSubstring("derived class"));
}

}  // namespace
}  // namespace e2e
