// Tests the tasks, chunks and errors of the operations that join, reshape, index and multiply arrays. The property
// tests in numpy/ check their values.

#include <numeric>
#include <random>

#include "tests/e2e/array/support.hpp"
#include "tests/support/skip.hpp"

using e2e::Sandbox;

namespace {

/// A matrix of float64 whose elements are their row numbers.
Array row_numbers(const Shape& shape, const Shape& chunks) {
  return arange(shape[0], {chunks[0]}).slice({{}, Slice::newaxis()}) + zeros(shape, chunks);
}

/// Computes a 0-d float64 array on a new cluster, and checks its value and the number of tasks.
void check_tasks(const Array& x, double expected, long min_tasks, long max_tasks) {
  const weft::Client client = e2e::local_cluster(1, 1);
  CHECK(mismatch(client, x, {expected}, 4) == no_mismatch);
  const long tasks = e2e::task_count(client, "finished");
  CHECK(tasks >= min_tasks);
  CHECK(tasks <= max_tasks);
}

/// Gives each element its index in the whole array, in C order.
Block flat_indices(const Block& block, const BlockInfo& info) {
  Block result{DType::int64, block.shape()};
  std::int64_t* out = result.data<std::int64_t>();
  for (std::int64_t i = 0; i < block.shape()[0]; ++i) {
    for (std::int64_t j = 0; j < block.shape()[1]; ++j)
      *out++ = (info.start[0] + i) * info.shape[1] + info.start[1] + j;
  }
  return result;
}
WEFT_TASK(flat_indices);

/// Fills the block with `factor` times the number of its chunk.
Block chunk_numbers(const std::vector<Block>& blocks, double factor, const BlockInfo& info) {
  Block result = blocks[1];
  const std::int64_t number = info.chunk_location[0] * info.num_chunks[1] + info.chunk_location[1];
  std::fill_n(result.data<double>(), result.size(), factor * static_cast<double>(number));
  return result;
}
WEFT_TASK(chunk_numbers);

/// Fills the block with the sum of its elements.
Block block_sum(Block block) {
  const Values<std::int64_t> values = block.values<std::int64_t>();
  std::fill_n(block.data<std::int64_t>(), block.size(), std::accumulate(values.begin(), values.end(), std::int64_t{0}));
  return block;
}
WEFT_TASK(block_sum);

/// The product of two matrices, without matmul.
Array product_by_broadcasting(const Array& a, const Array& b) {
  return (a.slice({{}, {}, Slice::newaxis()}) * b).sum({1});
}

}  // namespace

TEST_CASE("joined, padded, rolled and reshaped arrays keep their chunks where they can") {
  using Chunks = std::vector<Shape>;
  const Array x = zeros({10, 6}, {4, 3});
  CHECK(concatenate({x, zeros({0, 6}), zeros({3, 6}, {2, -1})}).chunks() == Chunks{{4, 4, 2, 2, 1}, {3, 3}});
  CHECK(stack({x, x}, -1).chunks() == Chunks{{4, 4, 2}, {3, 3}, {1, 1}});
  CHECK(pad(x, {{1, 2}, {0, 1}}).chunks() == Chunks{{5, 4, 4}, {3, 4}});
  CHECK(pad(zeros({4'194'304}), {{0, 5'000'000}}).chunks() == Chunks{{4'194'304, 4'194'304, 805'696}});
  CHECK(roll(x, {3, -1}, {0, 1}).chunks() == x.chunks());
  CHECK(roll(x, 7).chunks() == x.chunks());
  CHECK(x.take({0, 1, 3, 9}, 0).chunks() == Chunks{{3, 1}, {3, 3}});
  CHECK(zeros({48, 6}, {24, 3}).reshape({-1, 12, 6}).chunks() == Chunks{{2, 2}, {12}, {3, 3}});
  CHECK(zeros({4, 12, 6}, {1, 4, 3}).reshape({48, 6}).chunks() == Chunks{std::vector(12, 4), {3, 3}});
  CHECK(x.reshape({-1}).chunks() == Chunks{std::vector(5, 12)});
  CHECK(matmul(x, zeros({6, 5}, {2, 4})).chunks() == Chunks{{4, 4, 2}, {4, 1}});
}

TEST_CASE("a stencil that concatenates its boundary gains no chunks from step to step") {
  Array u = zeros({16'000}, {1000});
  for (int step = 0; step < 200; ++step)
    u = concatenate({u.slice({{0, 1}}), u.slice({{0, -2}}) + u.slice({{2, {}}}), u.slice({{-1, {}}})});
  CHECK(u.chunks()[0].size() <= 16 + 2);
}

TEST_CASE("shapes that do not fit are refused where they are written") {
  const Array x = zeros({4, 6});
  CHECK_THROWS_WITH(concatenate({}), ContainsSubstring("at least one"));
  CHECK_THROWS_WITH(concatenate({x, x, zeros({4, 5})}), ContainsSubstring("array 2 has (4, 5)"));
  CHECK_THROWS_WITH(concatenate({x.sum(), x.sum()}), ContainsSubstring("Use stack"));
  CHECK_THROWS_WITH(concatenate(std::vector(40, zeros({1L << 59}, {-1}))), ContainsSubstring("too large"));
  CHECK_THROWS_WITH(stack({x, x}, 3), ContainsSubstring("from -3 to 2"));
  CHECK_THROWS_WITH(x.reshape({5, -1}), ContainsSubstring("24 elements"));
  CHECK_THROWS_WITH(x.reshape({-1, -1}), ContainsSubstring("only once"));
  CHECK_THROWS_WITH(x.take({0, -7}, 1), ContainsSubstring("the index -7, at place 1"));
  CHECK_THROWS_WITH(pad(x, -1), ContainsSubstring("a slice to remove"));
  CHECK_THROWS_WITH(pad(x, 1L << 58), ContainsSubstring("larger chunks"));
  CHECK_THROWS_WITH(pad(x, 1L << 24, {.mode = PadMode::wrap}), ContainsSubstring("would repeat"));
  CHECK_THROWS_WITH(pad(x, 1, {.constant_values = x}), ContainsSubstring("Give a number"));
  CHECK_THROWS_WITH(pad(zeros({0}), 1, {.mode = PadMode::edge}), ContainsSubstring("no element to repeat"));
  CHECK_THROWS_WITH(roll(x, {1, 2, 3}, {0, 1}), ContainsSubstring("one shift for each axis"));
  CHECK_THROWS_WITH(x.map_overlap({.depth = {1, 1, 1}}, block_sum), ContainsSubstring("depth of map_overlap has 3"));
  CHECK_THROWS_WITH(x.map_overlap({.depth = -1}, block_sum), ContainsSubstring("cannot have the depth"));
  CHECK_THROWS_WITH(matmul(x, x), ContainsSubstring("rows of the first have 6"));
  CHECK_THROWS_WITH(matmul(zeros({2, 4, 4}), zeros({3, 4, 4})), ContainsSubstring("2 meets 3"));
  CHECK_THROWS_WITH(clip(x.astype(DType::int32), 1L << 40, 1L << 41), ContainsSubstring("does not fit"));
}

TEST_CASE_METHOD(Sandbox, "concatenated arrays fuse with the steps before and after, however many they are") {
  Array all = zeros({0, 8});
  for (int i = 0; i < 1000; ++i) all = concatenate({all, row_numbers({4, 8}, {4, 8}) + 4 * i});
  check_tasks((all * 2).mean(), 3999, 1000, 1100);
  // These chunks span more inputs than a program may choose between.
  check_tasks(all.slice({{2, 402}}).rechunk({200, -1}).mean(), 201.5, 101, 110);
}

TEST_CASE_METHOD(Sandbox, "a history of long programs is not copied again at each step") {
  Array u = ones({1, 8});
  Array history = u;
  for (int step = 1; step <= 400; ++step) history = concatenate({history, u = u + 1});
  check_tasks(history.mean(), 201, 401, 1000);
}

TEST_CASE_METHOD(Sandbox, "an upper bound of clip applies to the type that the lower one has widened") {
  check_tasks(clip(ones({4}).astype(DType::int32), 3e9, std::int64_t{1} << 40).mean(), 3e9, 1, 1);
}

TEST_CASE_METHOD(Sandbox, "anomalies by take are one task for each chunk of the data") {
  std::vector<std::int64_t> months(1440);
  for (std::size_t day = 0; day < months.size(); ++day) months[day] = static_cast<std::int64_t>(day / 30 % 12);
  const Array x = row_numbers({1440, 64}, {360, 32});
  const Array climatology = row_numbers({12, 64}, {1, 32});
  const Array anomalies = x - climatology.take(months, 0) * 2;
  CHECK(anomalies.chunks() == x.chunks());
  check_tasks(anomalies.mean(), 719.5 - 11, 8, 9);
  // One year's months are a selection, with a chunk for each, and the chunks of the data still win.
  const Array monthly = climatology.take({0, 1, 2, 3, 5}, 0);
  CHECK((monthly - zeros({5, 64}, {3, 32})).chunks()[0] == Shape{3, 2});
  CHECK((monthly * zeros({5, 1})).chunks()[0] == Shape{1, 1, 1, 1, 1});
}

TEST_CASE_METHOD(Sandbox, "a shuffle takes tasks for its chunks and not for its indices") {
  std::vector<std::int64_t> order(20'000);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937{1});
  const Array expected = from_array(Block{order, {order.size()}});
  check_tasks(abs(arange(20'000, {1000}).take(order, 0) - expected).mean(), 0, 21, 25);

  // The source is too large for one task, so three pick their parts and a fourth puts those in order.
  const weft::Client client = e2e::local_cluster(1, 1);
  const Array wide = arange(20'000'000, {2'000'000})
                         .take({19'999'999, 5, 9'000'000, 3'000'000, 17'000'000, 5, 7'000'000, 11'000'000, 13'000'000,
                                15'000'000, 5'000'000},
                               0);
  CHECK(mismatch(client, wide,
                 {19'999'999L, 5L, 9'000'000L, 3'000'000L, 17'000'000L, 5L, 7'000'000L, 11'000'000L, 13'000'000L,
                  15'000'000L, 5'000'000L}) == no_mismatch);
  e2e::await_task_count(client, "finished", 10 + 3 + 1);
}

TEST_CASE_METHOD(Sandbox, "200 stencil steps by pad or roll keep their chunks, and take about a task for each") {
  constexpr int side = 32, steps = 200;
  const int kind = GENERATE(0, 1, 2);
  const auto neighbours = [&](const Array& u) {
    if (kind == 0) return roll(u, 1, 0) + roll(u, -1, 0) + roll(u, 1, 1) + roll(u, -1, 1);
    const Array p = pad(u, 1, {.mode = kind == 1 ? PadMode::wrap : PadMode::constant});
    return p.slice({{0, -2}, {1, -1}}) + p.slice({{2, {}}, {1, -1}}) + p.slice({{1, -1}, {0, -2}}) +
           p.slice({{1, -1}, {2, {}}});
  };
  const weft::Client client = e2e::local_cluster(1, 1);
  Array u = random({side, side}, {side / 2, side / 2}, 1);
  std::vector<double> expected = u.compute(client).values<double>();
  for (int step = 0; step < steps; ++step) {
    u = neighbours(u) / 4;
    const std::vector<double> old = expected;
    const auto at = [&](int i, int j) {
      if (kind == 2 && (std::min(i, j) < 0 || std::max(i, j) == side)) return 0.0;
      return old[(i + side) % side * side + (j + side) % side];
    };
    for (int i = 0; i < side; ++i) {
      for (int j = 0; j < side; ++j)
        expected[i * side + j] = (at(i - 1, j) + at(i + 1, j) + at(i, j - 1) + at(i, j + 1)) / 4;
    }
  }
  for (const Shape& lengths : u.chunks()) CHECK(lengths.size() == 2);
  CHECK(u.compute(client).values<double>() == expected);
  CHECK(e2e::task_count(client, "finished") <= 4 * (steps + 2));
}

TEST_CASE_METHOD(Sandbox, "block_info tells a task where its block lies, with or without a margin") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const Array x = zeros({5, 7}, {2, 3});
  const Block indices = arange(35).compute(client);
  CHECK(x.map_blocks({.dtype = DType::int64}, flat_indices, block_info).compute(client).values<long>() ==
        indices.values<long>());
  for (const Boundary boundary : {Boundary::none, Boundary::periodic}) {
    const Array y =
        x.map_overlap({.depth = {1, 4}, .boundary = boundary, .dtype = DType::int64}, flat_indices, block_info);
    CHECK(y.chunks() == x.chunks());
    CHECK(y.compute(client).values<long>() == indices.values<long>());
  }
  const Array numbers = map_blocks({x, x}, {}, chunk_numbers, 10.0, block_info);
  CHECK(mismatch(client, numbers.slice({{{}, {}, 2}, {{}, {}, 6}}), {0.0, 20.0, 30.0, 50.0, 60.0, 80.0}) ==
        no_mismatch);
}

TEST_CASE_METHOD(Sandbox, "the margins of map_overlap are those of Dask") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const Array x = row({1L, 10L, 100L}, 2);
  const auto sums = [&](Boundary boundary) {
    return x.map_overlap({.depth = 2, .boundary = boundary, .constant_value = 1000}, block_sum).slice({{1, 3}});
  };
  CHECK(mismatch(client, sums(Boundary::none), {111L, 111L}) == no_mismatch);
  CHECK(mismatch(client, sums(Boundary::reflect), {222L, 221L}) == no_mismatch);
  CHECK(mismatch(client, sums(Boundary::periodic), {222L, 122L}) == no_mismatch);
  CHECK(mismatch(client, sums(Boundary::nearest), {213L, 311L}) == no_mismatch);
  CHECK(mismatch(client, sums(Boundary::constant), {3111L, 2111L}) == no_mismatch);
  CHECK(mismatch(client, pad(x, {{1, 0}}, {.constant_values = x.sum()}), {111L, 1L, 10L, 100L}) == no_mismatch);
  const auto cropped = [](const Block& block) { return Block{block.dtype(), {1}}; };
  CHECK_THROWS_WITH(x.map_overlap({.depth = 1}, cropped).compute(client), ContainsSubstring("its task returned"));
}

TEST_CASE_METHOD(Sandbox, "matmul gives the same on several slots at once, and without a BLAS") {
  const std::string blas = GENERATE("", "off");
  ::setenv("WEFT_BLAS", blas.c_str(), 1);
  const weft::Client client = e2e::local_cluster(1, 4);
  ::unsetenv("WEFT_BLAS");
  const Array a = floor(random({90, 700}, {30, 70}, 1) * 10), b = floor(random({700, 530}, {100, -1}, 2) * 10);
  CHECK(!(matmul(a, b) != product_by_broadcasting(a, b)).any().compute(client).item<bool>());
  // A long inner axis is spread over tasks, whose products are added in a tree.
  const Array tall = floor(random({5000, 6}, {100, -1}, 3) * 10).astype(DType::float32);
  CHECK(!(matmul(tall.transpose(), tall) != product_by_broadcasting(tall.transpose(), tall))
             .any()
             .compute(client)
             .item<bool>());
}

TEST_CASE("on a GPU, moved elements and matrix products are the CPU's", "[gpu]") {
  const weft::Client client = e2e::start({.gpus = "auto"});
  if (client.scheduler_info().find("\"uuid\"") == std::string::npos) return skip_without_gpu();
  const Array x = floor(random({6, 80, 90}, {3, 50, -1}, 1) * 10).persist(client);
  std::vector<std::int64_t> scattered(200);
  for (std::size_t i = 0; i < scattered.size(); ++i) scattered[i] = static_cast<std::int64_t>(i * i % 90);
  for (const Array& moved : {concatenate({x, x * 2}, 1), pad(x, 2, {.constant_values = 7}), roll(x, {1, 5}, {0, 2}),
                             x.take({5, 5, 0, 1}, 0), x.reshape({6, -1})}) {
    CHECK(gpu_mismatch(client, moved + 1, 0) == no_mismatch);
    CHECK(is_on_gpu(moved.to_futures(client).back().get()));
  }
  CHECK(gpu_mismatch(client, x.take(scattered, 2) + 1, 0) == no_mismatch);

  const Array y = from_array(floor(random({2, 1, 90, 70}, {}, 2) * 10).compute(client), {-1, -1, 40, 60});
  for (const DType dtype : {DType::float64, DType::float32, DType::int32}) {
    const Array a = x.astype(dtype), b = y.astype(dtype);
    for (const Array& product : {matmul(a, b), matmul(a, b.slice({0, 0, {}, 3})), matmul(a.slice({0}).transpose(), a)})
      CHECK(gpu_mismatch(client, product, 0) == no_mismatch);
  }
  CHECK(is_on_gpu(matmul(ones({100, 20}), ones({20, 100})).compute(client)));  // Only cuBLAS leaves it there.
}
