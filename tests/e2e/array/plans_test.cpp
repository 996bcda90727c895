// Tests the values of computations that the planner rearranges. tests/unit/array/plan/ tests the plans themselves.

#include "tests/e2e/array/support.hpp"

using e2e::Sandbox;

namespace {

Block unchanged(const Block& block) { return block; }
WEFT_TASK(unchanged);

/// The elements of a vector that are multiples of 5.
Block multiples_of_five(const Block& block) {
  std::vector<std::int64_t> kept;
  std::ranges::copy_if(block.values<std::int64_t>(), std::back_inserter(kept), [](auto x) { return x % 5 == 0; });
  return {kept, {kept.size()}};
}
WEFT_TASK(multiples_of_five);

bool are_equal(const weft::Client& client, const Array& a, const Array& b) {
  const std::vector<Block> both = compute(client, {a, b});
  return reference::difference(reference::from_block(both[0]), reference::from_block(both[1]), 4).empty();
}

}  // namespace

TEST_CASE_METHOD(Sandbox, "an iterated stencil gives the values of a plain loop") {
  const weft::Client client = e2e::local_cluster(2, 1);
  // The larger chunks have their edges sliced out.
  const auto [side, steps] = GENERATE(std::pair{150, 40}, std::pair{2100, 2});
  Array u = random({side, side}, {side / 3, side / 3}, 1);
  std::vector<double> expected = u.compute(client).values<double>();
  for (int n = side; n > side - 2 * steps; n -= 2) {
    u = 0.25 * (u.slice({{2, {}}, {1, -1}}) + u.slice({{{}, -2}, {1, -1}}) + u.slice({{1, -1}, {2, {}}}) +
                u.slice({{1, -1}, {{}, -2}}));
    std::vector<double> next;
    for (int i = 1; i < n - 1; ++i) {
      for (int at = i * n + 1; at < (i + 1) * n - 1; ++at)
        next.push_back(0.25 * (expected[at + n] + expected[at - n] + expected[at + 1] + expected[at - 1]));
    }
    expected = std::move(next);
  }
  CHECK(std::ranges::equal(u.compute(client).values<double>(), expected));
}

TEST_CASE_METHOD(Sandbox, "steps of a stencil that share a task have the values of steps that are stored") {
  const weft::Client client = e2e::local_cluster(2, 1);
  const Array weights = random({90, 70}, {40, 25}, 2).persist(client);
  Array chained = random({90, 70}, {30, 35}, 1), stored = chained;
  for (int i = 0; i < 20; ++i) {
    const auto step = [&](const Array& u) {
      const Array sum = u.slice({{2, {}}, {1, {}}}) + u.slice({{0, -2}, {0, -1}}) + u.slice({{1, -1}, {1, {}}}) +
                        u.slice({{1, -1}, {0, -1}});
      const Array next = sum * weights.slice({{i, -2 - i}, {i + 1, {}}}) + 1;
      return i % 7 == 3 ? next.slice({{{}, {}, -1}}) : next;
    };
    chained = step(chained);
    stored = step(stored).persist(client);
  }
  CHECK(are_equal(client, chained, stored));
  CHECK_THAT(client.scheduler_info(), ContainsSubstring("array.steps"));
}

TEST_CASE_METHOD(Sandbox, "a rechunk in stages keeps the values") {
  const weft::Client client = e2e::local_cluster(2, 1);
  const Array lazy = random({301, 290, 3}, {2, -1, -1}, 1), x = lazy.map_blocks(unchanged);
  const std::vector<std::function<Array(const Array&)>> moves{
      [](const Array& a) {
        return a.rechunk({-1, 3, 2});
      },
      [](const Array& a) {
        return a.slice({{-7, 2, -1}, {{}, 10, -2}, 1}).rechunk({200, 1});
      },
      [](const Array& a) {
        return a.transpose({1, 2, 0}).rechunk({2, -1, -1}).max({2});
      },
      [](const Array& a) {
        return roll(a, {7, -10}, {0, 1}).rechunk({-1, 3, 2});
      },
      [](const Array& a) {
        return pad(a, 4, {.mode = PadMode::reflect}).rechunk({-1, 3, -1});
      },
      [](const Array& a) {
        return concatenate({a, a.slice({{9, {}}}) + 1}, 0).rechunk({-1, 3, -1});
      }};
  for (const auto& move : moves) CHECK(are_equal(client, move(x), move(lazy)));
}

TEST_CASE_METHOD(Sandbox, "results that share chunks are computed in the memory of a few") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const Array u = full({64, 1 << 15}, {1, -1}, 2.0).map_blocks(unchanged);
  // Each chunk of `v` is made while few others are stored. Their total is 32 MiB.
  const Array v = (u + 1).map_blocks([](const Block& block) {
    const std::string status = weft::get_client().scheduler_info();
    if (std::stoull(status.substr(status.find(':', status.find("\"stored_bytes\"")) + 1)) > 12 * e2e::mebibyte)
      throw std::runtime_error{"chunks pile up"};
    return block;
  });
  const std::vector<Block> means = compute(client, {square(v).mean(), square(u).mean(), (u * v).mean()});
  CHECK(means[0].item<double>() == 9);
  CHECK(means[1].item<double>() == 4);
  CHECK(means[2].item<double>() == 6);
}

TEST_CASE_METHOD(Sandbox, "empty chunks change no value") {
  const weft::Client client = e2e::local_cluster(2, 1);
  const Array fives = arange(12, {2}).map_blocks({.chunks = {{{1, 0, 1, 0, 0, 1}}}}, multiples_of_five);
  CHECK(fives.chunks() == std::vector<Shape>{{1, 0, 1, 0, 0, 1}});
  CHECK(mismatch(client, fives, {0L, 5L, 10L}) == no_mismatch);
  CHECK(mismatch(client, fives.slice({{1, {}}}).min(), {5L}) == no_mismatch);
  CHECK_THROWS_WITH(arange(4, {2}).map_blocks({.chunks = {{{5, -1}}}}, unchanged), ContainsSubstring("length -1"));

  const Array plain = floor(random({7, 5}, {}, 1) * 100) + 1;
  const std::vector<Shape> lengths{{0, 3, 0, 0, 4, 0}, {2, 0, 3}};
  std::vector<weft::Future<Block>> futures;
  for (std::int64_t i = 0, top = 0; i < 6; top += lengths[0][i++]) {
    for (std::int64_t j = 0, left = 0; j < 3; left += lengths[1][j++])
      futures.push_back(
          plain.slice({{top, top + lengths[0][i]}, {left, left + lengths[1][j]}}).to_futures(client).at(0));
  }
  const Array x = from_futures(futures, lengths, DType::float64);
  CHECK(x.to_futures(client).size() == 18);
  using A = const Array&;
  const std::vector<std::function<Array(A)>> operations{
      [](A a) { return a; },
      [](A a) { return a * a.slice({2}) + a.transpose().transpose(); },
      [](A a) {
        return a.slice({{{}, {}, -2}, {1, 4}});
      },
      [](A a) {
        return a.slice({{3, 3}}).sum({0});
      },
      [](A a) {
        return a.rechunk({2, 2});
      },
      [&](A a) { return (a + 1).persist(client).map_blocks(unchanged); },
      [](A a) { return a.min({0}) + a.max({0}) + a.sum({0}) + a.mean(); },
      [](A a) { return rint(1e6 * a.var({0})); },
      [](A a) { return (a > 0).all({1}, {.keepdims = true}); },
      [](A a) {
        return concatenate({a, a.slice({{0, 0}}), a}, 0);
      },
      [](A a) {
        return stack({a, a}, 1);
      },
      [](A a) {
        return a.reshape({5, 7});
      },
      [](A a) {
        return a.take({6, 0, 3, 3}, 0);
      },
      [](A a) { return a.cumsum(0) + a.nanmean({0}) + a.nanmin({0}); },
      [](A a) { return a.argmax(0) + a.argmin(); },
      [](A a) {
        return a.groupby({1, 0, 1, 2, 2, 0, 1}, 0).max();
      },
      [](A a) { return a.rolling(3, 0).sum(); },
      [](A a) { return pad(roll(a, 2, 0), 2, {.mode = PadMode::edge}); },
      [](A a) { return matmul(a, a.transpose()); }};
  for (std::size_t i = 0; i < operations.size(); ++i) {
    CAPTURE(i);
    CHECK(are_equal(client, operations[i](x), operations[i](plain)));
  }
}
