// Tests which tasks an array computation runs, and how much memory they hold.

#include <csignal>
#include <filesystem>
#include <fstream>
#include <functional>

#include "tests/e2e/array/support.hpp"

using e2e::mebibyte;
using e2e::Sandbox;
using e2e::Tally;

namespace {

Block scaled(const Block& block, double factor, const Tally& runs) {
  runs.add();
  Block result = block;
  std::ranges::transform(block.values<double>(), result.data<double>(), [&](double x) { return x * factor; });
  return result;
}
WEFT_TASK(scaled);

Block sizes(const std::vector<Block>& blocks) {
  return {std::vector{static_cast<int>(blocks[0].size()), static_cast<int>(blocks[1].size())}, {2}};
}
WEFT_TASK(sizes);

/// A task argument that runs `call` whenever it is serialized.
struct OnSubmit {
  static inline std::function<void()> call;

  template <class A>
  void serialize(A&) {
    if (call) call();
  }
};

std::uint64_t stored_bytes(const weft::Client& client) {
  const std::string status = client.scheduler_info();
  return std::stoull(status.substr(status.find(':', status.find("\"stored_bytes\"")) + 1));
}

std::uint64_t peak_bytes() {
  std::ifstream status{"/proc/self/status"};
  std::uint64_t kibibytes = 0;
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  status >> kibibytes;
  return kibibytes << 10;
}
WEFT_TASK(peak_bytes);

/// How far the peak memory of the cluster's only worker rises while `x` is computed.
std::uint64_t peak_memory_growth(const weft::Client& client, const Array& x) {
  const std::uint64_t before = client.submit(peak_bytes).get();
  static_cast<void>(x.compute(client));
  return client.submit(peak_bytes).get() - before;
}

}  // namespace

TEST_CASE("chunks are ragged at the end, follow slices, and can be left to weft") {
  const Array x = zeros({10, 4}, {4, -1});
  CHECK(x.chunks() == std::vector<Shape>{{4, 4, 2}, {4}});
  CHECK(x.slice({{8, 0, -2}}).transpose().chunks() == std::vector<Shape>{{4}, {1, 2, 1}});
  CHECK((x + zeros({10, 1}, {3, 1})).chunks() == std::vector<Shape>{{3, 3, 3, 1}, {4}});
  const Array line = random({200'000}, {}, 1), pairs = line.slice({{}, Slice::newaxis()}) - line;
  CHECK(pairs.chunks() == std::vector<Shape>{std::vector(10'000, 20), {200'000}});
  CHECK((zeros({10'000, 10'000}, {-1, -1}) + zeros({10'000})).chunks() == std::vector<Shape>{{10'000}, {10'000}});
  CHECK(zeros({0, 3}, {5, 5}).chunks() == std::vector<Shape>{{0}, {3}});
  CHECK(zeros({10'000, 1000}).chunks() == std::vector<Shape>{{3334, 3334, 3332}, {1000}});
  CHECK(zeros({4, 2'000'000}, {-1, automatic}).chunks() == std::vector<Shape>{{4}, {1'000'000, 1'000'000}});
}

TEST_CASE_METHOD(Sandbox, "a chain and its reduction are one task for each chunk, without temporaries") {
  const weft::Client client = e2e::local_cluster(1, 1);
  Array x = random({100, 100}, {50, 50}, 1);
  for (int i = 0; i < 200; ++i) x = x * 0.5 + 1;
  CHECK(mismatch(client, x.transpose().slice({{1, {}}}).mean(), {2.0}, 1) == no_mismatch);
  e2e::await_task_count(client, "finished", 4 + 1);

  const Shape shape{1000, 4000, 5};  // One chunk of 160 MB.
  CHECK(peak_memory_growth(client, (arcsin(random(shape, shape, 1)) + arccos(random(shape, shape, 2))).sum({1, 2})) <
        32 * mebibyte);
}

TEST_CASE_METHOD(Sandbox, "stored chunks are used up as they are made") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const Array x = ones({200, 1 << 18}, {1, -1}).map_blocks(scaled, 2.0, tally("runs"));  // 400 MiB.
#ifdef __SANITIZE_ADDRESS__
  CHECK(mismatch(client, x.mean(), {2.0}) == no_mismatch);  // ASan quarantines freed memory, so the peak says nothing.
#else
  CHECK(peak_memory_growth(client, (x + 1).sum({0})) < 200 * mebibyte);
#endif
}

TEST_CASE_METHOD(Sandbox, "a stored chunk is made once, and freed before the later ones are submitted") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const Tally runs = tally("runs"), freed = tally("freed");
  const Array x = ones({6, 4}, {2, 2}).map_blocks(scaled, 2.0, runs);
  const Array uses = (x.slice({{{}, {}, -2}}).rechunk({1, 3}) + x.slice({1}) + x.slice({{1, 4}, {0, 1}})).sum();
  CHECK(mismatch(client, uses + x.transpose().sum() + x.max(), {72.0 + 48 + 2}) == no_mismatch);
  CHECK(runs.count() == 6);

  // Each argument is encoded as its task is submitted, which lets the test run a check in the middle of the submission.
  long submitted = 0;
  OnSubmit::call = [&] {
    if (++submitted != 50) return;
    e2e::wait_until("49 chunks are made and freed",
                    [&] { return freed.count() == 49 && stored_bytes(client) < mebibyte; });
  };
  const auto task = [](const Block& block, const Tally& made, OnSubmit) { return scaled(block, 1, made); };
  const Array y = ones({50, 1 << 15}, {1, -1}).map_blocks(task, freed, OnSubmit{});
  CHECK(mismatch(client, (y + y.slice({{}, {{}, {}, -1}})).mean(), {2.0}) == no_mismatch);
  CHECK(submitted == 50);
}

TEST_CASE_METHOD(Sandbox, "a chunk that no worker can hold is refused, unless it is never stored") {
  const weft::Client client = e2e::start({.nworkers = 1, .memory_limit = "256MiB"});
  const Array x = ones({40'000'000}, {-1});
  CHECK(mismatch(client, x.sum(), {4e7}) == no_mismatch);
  CHECK_THROWS_AS(x.persist(client).sum().compute(client), weft::Unschedulable);
}

TEST_CASE_METHOD(Sandbox, "wide transposes of stored chunks keep the values") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const Array lazy = floor(random({150, 3, 70}, {86, -1, -1}, 1) * 1000), stored = lazy.persist(client);
  for (const Shape& order : {Shape{2, 1, 0}, Shape{1, 2, 0}}) {
    const Array x = stored.transpose(order), expected = lazy.transpose(order);
    CHECK(x.compute(client).values<double>() == expected.compute(client).values<double>());
    for (const Shape& axes : {Shape{0}, Shape{1}, Shape{2}, Shape{0, 1, 2}})
      CHECK(x.sum(axes).compute(client).values<double>() == expected.sum(axes).compute(client).values<double>());
  }
}

TEST_CASE_METHOD(Sandbox, "long loops neither overflow the stack nor repeat work without bound") {
  const weft::Client client = e2e::local_cluster(2, 1);
  Array counted = arange(3, {2}), doubled = ones({3}), smoothed = arange(400, {100}) * 1.0, staged = ones({2});
  for (int i = 0; i < 20'000; ++i) counted = counted + 1;
  CHECK(mismatch(client, counted, {20'000L, 20'001L, 20'002L}) == no_mismatch);
  for (int i = 0; i < 1000; ++i) doubled = doubled + doubled;
  CHECK(mismatch(client, doubled.max(), {0x1p1000}) == no_mismatch);
  for (int i = 0; i < 199; ++i) smoothed = (smoothed.slice({{2, {}}}) + smoothed.slice({{0, -2}})) / 2;
  CHECK(mismatch(client, smoothed, {199.0, 200.0}) == no_mismatch);
  for (int i = 0; i < 10'000; ++i) staged = staged.sum({});
  CHECK(mismatch(client, staged, {1.0, 1.0}) == no_mismatch);
}

TEST_CASE_METHOD(Sandbox, "a rechunk that crosses every chunk keeps the values") {
  const weft::Client client = e2e::local_cluster(2, 1);
  const Array x = random({700, 900}, {100, -1}, 3);
  const Array columns = x.persist(client).slice({{{}, {}, -1}}).rechunk({-1, 130}).persist(client);
  CHECK(columns.compute(client).values<double>() == x.slice({{{}, {}, -1}}).compute(client).values<double>());
  CHECK(e2e::task_count(client, "finished") >= 7 * 7);  // Separate tasks sliced the parts out.
}

TEST_CASE_METHOD(Sandbox, "map_blocks runs a task once for each chunk that is needed") {
  const weft::Client client = e2e::local_cluster(2, 1);
  const Tally runs = tally("runs");
  const Array x = (arange(6, {2}) * 1.0).map_blocks(scaled, 10.0, runs);
  const std::vector<Block> both = compute(client, {x - x.mean(), x.max()});
  CHECK(both[0].values<double>() == std::vector{-25.0, -15.0, -5.0, 5.0, 15.0, 25.0});
  CHECK(both[1].item<double>() == 50);
  CHECK(runs.count() == 3);
  CHECK(mismatch(client, x.slice({{{}, {}, 5}}), {0.0, 50.0}) == no_mismatch);
  CHECK(runs.count() == 5);

  const Array kept = x.persist(client);
  CHECK(mismatch(client, kept.sum(), {150.0}) == no_mismatch);
  CHECK(mismatch(client, kept.min(), {0.0}) == no_mismatch);
  CHECK(runs.count() == 8);

  const MapOptions pairs{.dtype = DType::int32, .chunks = {{{2, 2}}}};
  CHECK(mismatch(client, map_blocks({zeros({5}, {3}), ones({7}, {6})}, pairs, sizes), {3, 6, 2, 1}) == no_mismatch);
  CHECK_THROWS_WITH(map_blocks({x, ones({6})}, pairs, sizes), ContainsSubstring("Use rechunk"));
}

TEST_CASE_METHOD(Sandbox, "a task that writes to its block leaves the stored one as it was") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const Array kept = ones({100'000}).persist(client);
  CHECK(mismatch(client, (kept.map_blocks(scaled, 3.0, tally("runs")) + kept).mean(), {4.0}) == no_mismatch);
}

TEST_CASE_METHOD(Sandbox, "a chunk of the wrong type or shape, or a failed one, fails the computation") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const Array shrunk = ones({4}, {2}).map_blocks([](const Block&) { return Block{std::vector{1.0}, {1}}; });
  CHECK_THROWS_WITH(shrunk.compute(client),
                    ContainsSubstring("of shape (2,), but its task returned float64 of shape (1,)"));
  CHECK_THROWS_WITH(shrunk.sum().compute(client), ContainsSubstring("of shape (2,), but"));
  const Array thrown = ones({4}, {2}).map_blocks([](const Block&) -> Block { throw std::runtime_error{"no luck"}; });
  CHECK_THROWS_WITH(thrown.sum().compute(client), ContainsSubstring("no luck"));

  const std::vector<weft::Future<Block>> futures = arange(5, {3}).to_futures(client);
  CHECK(mismatch(client, from_futures(futures, {{3, 2}}, DType::int64).sum(), {10L}) == no_mismatch);
  CHECK_THROWS_WITH(from_futures(futures, {{3, 2}}, DType::float64).compute(client),
                    ContainsSubstring("returned int64"));
  CHECK_THROWS_WITH(from_futures(futures, {{5}}, DType::int64), ContainsSubstring("got 2 futures"));
  CHECK_THROWS_WITH(zeros({1L << 44}).compute(client), ContainsSubstring("would bring 128 TiB here"));
}

TEST_CASE_METHOD(Sandbox, "a persisted array outlasts its worker, and a task can compute one") {
  const weft::Client client = e2e::local_cluster(2, 1);
  const Array kept = (from_array(Block{std::vector(40'000, 1.5), {40'000}}, {10'000}) * 2).persist(client);
  CHECK(mismatch(client, kept.mean(), {3.0}) == no_mismatch);
  e2e::send_signal(e2e::worker_pid(client, "w-0"), SIGKILL);
  CHECK(mismatch(client, kept.sum(), {120'000.0}) == no_mismatch);
  CHECK(client.submit([] { return arange(100, {7}).sum().compute(weft::get_client()).item<long>(); }).get() == 4950);
}

TEST_CASE_METHOD(Sandbox, "a checkpoint keeps what map_blocks makes, and not the chunks that lead to it") {
  const Tally runs = tally("runs");
  std::filesystem::create_directory(path("saved"));
  for (int run = 0; run < 2; ++run) {
    const weft::Client client = e2e::start({.checkpoint = path("saved/job"), .nworkers = 1}).with({.durable = true});
    const Array x = floor(random({4, 1 << 17}, {1, -1}, 1) + 1).map_blocks(scaled, 2.0, runs);  // 4 MiB.
    CHECK(mismatch(client, x.map_blocks(scaled, 2.0, runs).mean(), {4.0}) == no_mismatch);
    CHECK(runs.count() == 8);
  }
  std::uintmax_t saved = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator{path("saved")})
    saved += file.is_regular_file() ? file.file_size() : 0;
  CHECK(saved < 10 * mebibyte);
}

TEST_CASE_METHOD(Sandbox, "a cancelled chunk stops without costing its worker") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const pid_t worker = e2e::worker_pid(client, "w");
  const std::vector<weft::Future<Block>> endless = random({1L << 50}, {-1}, 1).sum().to_futures(client);
  e2e::await_task_count(client, "running", 1);
  endless[0].cancel();
  CHECK(mismatch(client, arange(3).sum(), {3L}) == no_mismatch);
  CHECK(e2e::worker_pid(client, "w") == worker);
}
