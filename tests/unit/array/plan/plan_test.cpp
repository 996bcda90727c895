// Tests how many tasks a computation is planned in, and how much they hold at once. Nothing runs here.

#include "array/plan/plan.hpp"

#include <weft/array.hpp>

#include "array/api/format_support.hpp"
#include "array/plan/task_order.hpp"
#include "tests/support/catch.hpp"

using namespace weft::array;
namespace arrays = weft::detail::arrays;

namespace {

struct Figures {
  std::size_t tasks = 0;
  std::size_t roots = 0;  ///< The tasks without inputs. Over files, each of them reads a chunk.
  double peak_bytes = 0;
};

Figures figures_of(const std::vector<Array>& results, arrays::PlanOptions options = {}) {
  const auto plan = arrays::make_plan(results, options);
  Figures figures{.tasks = plan->order.size(),
                  .peak_bytes = peak_bytes(plan->graph, plan->order, [](const auto&) { return true; })};
  arrays::PerTask<bool> is_listed{plan->graph};
  bool is_in_order = true;
  for (const arrays::TaskId task : plan->order) {
    for (const arrays::TaskId input : plan->graph.inputs(task)) is_in_order = is_in_order && is_listed[input];
    is_in_order = is_in_order && !is_listed[task];
    is_listed[task] = true;
    figures.roots += plan->graph.inputs(task).empty() ? 1 : 0;
  }
  for (const arrays::TaskId result : plan->results) is_in_order = is_in_order && is_listed[result];
  CHECK(is_in_order);
  return figures;
}

Block load(const Block& block) { return block; }
Block first_of(const std::vector<Block>& blocks) { return blocks[0]; }

Array stored(const Shape& shape, const Shape& chunks) { return random(shape, chunks, 1).map_blocks(load); }

Array file(const Shape& shape, const Shape& chunks) {
  return arrays::array_from_source({.dtype = DType::float64, .shape = shape, .storage_chunk = chunks}, chunks);
}

Array five_point(const Array& u) {
  return 0.25 * (u.slice({{2, {}}, {1, -1}}) + u.slice({{{}, -2}, {1, -1}}) + u.slice({{1, -1}, {2, {}}}) +
                 u.slice({{1, -1}, {{}, -2}}));
}

const Shape series{4000, 200, 300}, slab{20, 200, 300};
constexpr std::size_t slabs = 200;
constexpr double slab_bytes = 20 * 200 * 300 * 8;

}  // namespace

TEST_CASE("an iterated stencil takes about a task for each chunk and step, and keeps its chunks even") {
  Array previous;
  const std::vector<std::pair<std::string, std::function<Array(const Array&)>>> stencils{
      {"slices", five_point},
      {"zero padding", [](const Array& u) { return u + 0.1 * five_point(pad(u, 1)); }},
      {"edge padding", [](const Array& u) { return u + 0.1 * five_point(pad(u, 1, {.mode = PadMode::edge})); }},
      {"upwind", [](const Array& u) { return u + 0.1 * (roll(u, 1, 0) - u); }},
      {"weights", [](const Array& u) { return roll(0.3 * u, 1, 0) + roll(0.2 * u, -1, 0) + 0.5 * u; }},
      {"fixed ends",
       [](const Array& u) {
         return concatenate({u.slice({{0, 1}}), (u.slice({{2, {}}}) + u.slice({{0, -2}})) / 2, u.slice({{-1, {}}})}, 0);
       }},
      {"wave", [&](const Array& u) {
         const Array sum = roll(u, 1, 0) + roll(u, -1, 0) + roll(u, 1, 1) + roll(u, -1, 1);
         return 1.6 * u + 0.1 * sum - std::exchange(previous, u);
       }}};
  for (const auto& [name, step] : stencils) {
    INFO(name);
    constexpr std::size_t steps = 120;
    Array u = previous = random({400, 400}, {100, 100}, 1);
    for (std::size_t i = 0; i < steps; ++i) u = step(u);
    CHECK(figures_of({u.mean()}).tasks <= 16 * steps + 20);
    for (const Shape& lengths : u.chunks()) {
      CHECK(lengths.size() <= 6);
      CHECK(std::ranges::max(lengths) <= 160);
    }
  }
}

TEST_CASE("only operands whose bounds are shifts of one another lose their short ends") {
  const auto chunks_of_product = [](const Array& a, const Array& b) { return (a * b).chunks().back(); };
  const Array x = random({100, 721}, {10, 180}, 1);
  const Shape own{180, 180, 180, 180, 1};
  for (const std::int64_t chunk : {721, 720, 360, 181, 179}) {
    CAPTURE(chunk);
    CHECK(chunks_of_product(x, ones({721}, {chunk})) == own);
  }
  CHECK(chunks_of_product(ones({721}, {-1}), x) == own);
  CHECK(chunks_of_product(ones({100}, {90}), ones({100}, {50})) == Shape{90, 10});
  CHECK(chunks_of_product(x.slice({{}, {1, {}}}), x.slice({{}, {0, -1}})) == Shape{179, 180, 180, 181});
}

TEST_CASE("a stencil that is sliced but not iterated streams") {
  const Array u = file(series, slab), d = five_point(u) - u.slice({{1, -1}, {1, -1}});
  const Array e = d.slice({{1, -1}}), other = d.slice({{2, {}}});
  for (const Array& x : {d, e, other, e * d.slice({{1, -1}}), e - d.slice({0})})
    CHECK(figures_of({x - x.mean()}).peak_bytes < 4 * slab_bytes);
}

TEST_CASE("a task runs several steps of a stencil, and its views share the edges that are sliced out") {
  Array small = stored({1000, 1000}, {250, 250}), large = stored({8000, 8000}, {2000, 2000});
  std::vector<Array> maxima;
  for (int i = 0; i < 80; ++i) {
    maxima.push_back((small = five_point(small)).max());
    large = five_point(large);
  }
  CHECK(figures_of({small.mean()}).tasks <= 16 * 80 / 3);
  CHECK(figures_of({large.mean()}).tasks <= 16 * 80 * 3 / 2);
  CHECK(figures_of(maxima).tasks <= 16 * 80 * 5 / 2);

  Array padded = pad(stored({1000, 1000}, {250, 250}), 1);
  for (int i = 0; i < 80; ++i) padded = five_point(padded);
  CHECK(figures_of({padded.mean()}).tasks <= 16 * 80 / 3);
}

TEST_CASE("an all-to-all rechunk has at most three passes, in chunks no larger than those at its ends") {
  const auto grids = [](std::int64_t side, std::int64_t depth) {
    const Shape shape{side, side, depth};
    return arrays::intermediate_grids(arrays::grid_for(shape, {1, -1, -1}, DType::float64), DType::float64,
                                      arrays::identity_view(shape),
                                      arrays::grid_for(shape, {-1, 1, -1}, DType::float64));
  };
  CHECK(grids(30, 10).empty());
  CHECK(grids(200, 100'000).empty());  // The parts are large enough as they are.
  CHECK(grids(1000, 1000).size() == 1);
  CHECK(grids(100'000, 10).size() == 2);
  for (const arrays::Grid& grid : grids(100'000, 10)) CHECK(largest_chunk(grid) <= 100'000 * 10);

  const Array x = stored({400, 400, 1000}, {1, -1, -1}), columns = x.rechunk({-1, 1, -1});
  const Figures figures = figures_of({columns.map_blocks(load).mean()});
  CHECK(figures.tasks < 400 * 400 / 8);
  CHECK(figures.peak_bytes < 1.1 * 400 * 400 * 1000 * 8);
  CHECK(figures_of({columns.slice({{}, 7})}).tasks < 5 * 400);
}

TEST_CASE("an all-to-all rechunk is staged behind a concatenation, a roll or a padding") {
  const Array x = stored({400, 400, 100}, {1, -1, -1});
  const Array a = stored({200, 400, 100}, {1, -1, -1}), b = stored({200, 400, 100}, {1, -1, -1});
  const std::vector<Array> cases{concatenate({a, b}, 0),
                                 concatenate({a, b}, 1),
                                 roll(x, 7, 0),
                                 roll(x, {7, 9}, {0, 1}),
                                 pad(x, 2),
                                 pad(x, 2, {.mode = PadMode::edge}),
                                 pad(x, 30, {.mode = PadMode::wrap})};
  for (std::size_t i = 0; i < cases.size(); ++i) {
    CAPTURE(i);
    const Figures figures = figures_of({cases[i].rechunk({-1, 1, -1}).map_blocks(load).mean()});
    CHECK(figures.tasks < 400 * 400 / 5);
    CHECK(figures.peak_bytes < 1.2 * 400 * 400 * 100 * 8);
  }
}

TEST_CASE("results that share stored chunks advance together") {
  const Array u = stored(series, slab), v = stored(series, slab), w = stored(series, slab);
  const std::vector<std::vector<Array>> cases{
      {square(u).mean({0}), square(v).mean({0}), (u * v).mean({0})},
      {(u * v).mean(), (v * w).max({1, 2}), w.min({0})},
      {u.mean() + u.var() + (u * v).sum()},
      {u.mean(), map_blocks({u.map_blocks(load), v}, {}, first_of).max({0})},
      {u.sum({0}), (u.slice({{1, {}}}) - u.slice({{0, -1}})).max(), u.rechunk({50, 100, -1}).map_blocks(load).min()},
      {u + 1, u * v}};
  for (std::size_t i = 0; i < cases.size(); ++i) {
    CAPTURE(i);
    CHECK(figures_of(cases[i]).peak_bytes < 12 * slab_bytes);
  }
  const Array tiles = stored(series, {80, 100, 150});
  CHECK(figures_of({tiles.mean({0}), tiles.std({1}), tiles.max({2})}).peak_bytes < 20 * slab_bytes);
}

TEST_CASE("a file is read once for all results, and again only after a reduction of it") {
  const Array x = file(series, slab), y = file(series, slab), anomaly = x - x.mean({0});
  const Figures three = figures_of({square(x).mean({0}), square(y).mean({0}), (x * y).mean({0})});
  CHECK(three.roots == 2 * slabs);
  CHECK(three.peak_bytes < 12 * slab_bytes);
  CHECK(figures_of({x.map_blocks(load).min(), x.max({0}), x * 2}).roots == slabs);

  const Figures two_passes = figures_of({x.max(), anomaly.std({0}), anomaly.max({1, 2})});
  CHECK(two_passes.roots == 2 * slabs);
  CHECK(two_passes.peak_bytes < 8 * slab_bytes);
  CHECK(figures_of({anomaly}).peak_bytes < 4 * slab_bytes);
}

TEST_CASE("with a checkpoint, a result has the same tasks whatever is computed beside it") {
  const Array x = file(series, slab);
  const Figures both = figures_of({x.mean(), x.std()}, {.is_durable = true});
  CHECK(both.roots == 2 * slabs);
  CHECK(both.tasks == figures_of({x.mean()}).tasks + figures_of({x.std()}).tasks);
}

TEST_CASE("a reshaped file streams if it is opened once for each pass") {
  const auto open = [] { return file(series, slab).reshape({-1, 10, 200, 300}); };
  CHECK(figures_of({open() - open().mean({0})}).peak_bytes < 20 * slab_bytes);
}

TEST_CASE("a climatology streams, with its anomalies and beside a plain mean") {
  const std::int64_t years = GENERATE(40, 160), chunk = GENERATE(30, 360);
  const Array x = file({360 * years, 50, 60}, {chunk, 50, 60});
  std::vector<std::int64_t> months(360 * years);
  for (std::size_t day = 0; day < months.size(); ++day) months[day] = static_cast<std::int64_t>(day / 30 % 12);
  const Array climatology = x.groupby(months, 0).mean(), anomaly = x - climatology.take(months, 0);
  constexpr double year_bytes = 360 * 50 * 60 * 8;
  CAPTURE(years, chunk);
  const Figures with_mean = figures_of({climatology, x.mean({0})});
  // Groups read the file themselves.
  CHECK(with_mean.roots == figures_of({climatology}).roots + x.chunks()[0].size());
  CHECK(with_mean.peak_bytes < 8 * year_bytes);
  CHECK(figures_of({anomaly}).peak_bytes < 3 * year_bytes);
  const Figures all = figures_of({climatology, anomaly.mean({1, 2}), anomaly.std({0}), x.cumsum(0).max()});
  CHECK(all.peak_bytes < 8 * year_bytes);
}

TEST_CASE("reads of a file are not shared if that would read more, or hold the file") {
  const Array x = file(series, slab);
  const auto stays_separate = [](const Array& a, const Array& b) {
    return figures_of({a, b}).tasks == figures_of({a}).tasks + figures_of({b}).tasks;
  };
  CHECK(stays_separate(x.slice({{}, 5}).mean(), x.slice({{}, 6}).mean()));
  CHECK(stays_separate(x.slice({{0, 2000}}).mean(), x.slice({{2000, {}}}).mean()));
  CHECK(stays_separate(x.mean(), x.rechunk({-1, 1, -1}).max({0})));
  const Array whole = file(series, series);
  CHECK(stays_separate(whole.mean(), whole.max()));
}
