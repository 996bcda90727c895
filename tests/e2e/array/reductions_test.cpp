// Tests of the reductions that skip NaN, of groups and of windows. numpy/ compares their values with NumPy and xarray.

#include "tests/e2e/array/support.hpp"

using e2e::Sandbox;
using Labels = std::vector<std::int64_t>;

TEST_CASE_METHOD(Sandbox, "ten thousand groups in any order take few tasks") {
  const weft::Client client = e2e::local_cluster(1, 2);
  Labels labels(200'000);
  std::vector<std::int64_t> sums(10'000);
  for (std::int64_t row = 0; row < std::ssize(labels); ++row) {
    labels[row] = row * 7919 % 10'000;
    sums[labels[row]] += row;
  }
  const Array x = arange(std::ssize(labels), {10'000}).slice({{}, Slice::newaxis()}) * arange(30);
  CHECK(x.groupby(labels, 0).sum().slice({{}, 1}).compute(client).values<std::int64_t>() == sums);
  CHECK(e2e::task_count(client, "finished") < 20);
}

TEST_CASE_METHOD(Sandbox, "groups come in the order of their labels, and skip NaN unless told not to") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const GroupBy groups =
      row({1.0, not_a_number, 3.0, 10.0, not_a_number, 5.0}).groupby({7, 7, -2, INT64_MAX, 0, -2}, -1);
  CHECK(groups.labels() == Labels{-2, 0, 7, INT64_MAX});
  CHECK(mismatch(client, groups.mean(), {4.0, not_a_number, 1.0, 10.0}) == no_mismatch);
  CHECK(mismatch(client, groups.sum(), {8.0, 0.0, 1.0, 10.0}) == no_mismatch);
  CHECK(mismatch(client, groups.sum({.skipna = false}), {8.0, not_a_number, not_a_number, 10.0}) == no_mismatch);
  CHECK(mismatch(client, groups.count(), {2L, 0L, 1L, 1L}) == no_mismatch);
  CHECK(mismatch(client, groups - groups.mean(), {0.0, not_a_number, -1.0, 0.0, not_a_number, 1.0}) == no_mismatch);
}

TEST_CASE_METHOD(Sandbox, "groups meet the elements of another array that have their labels") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const Array climatology = arange(8, {3}).groupby({5, 6, 7, 8, 5, 6, 7, 8}, 0).mean();
  const Array summer = ones({3}).with_dims({"time"});
  const Array anomalies = summer.groupby({8, 6, 8}, 0) - climatology;
  CHECK(mismatch(client, anomalies, {-4.0, -2.0, -4.0}) == no_mismatch);
  CHECK(anomalies.dims() == summer.dims());
  CHECK_THROWS_WITH(ones({4}).groupby({6, 7, 8, 9}, 0) - climatology, ContainsSubstring("lacks their label 9"));

  const Array normals = arange(4).with_dims({"when"});
  const GroupBy spring_and_summer = zeros({2}).groupby({1, 2}, 0);
  const Coordinate seasons = Coordinate::from_texts("when", {"when"}, {"DJF", "JJA", "MAM", "SON"});
  CHECK((spring_and_summer + normals.with_coord(seasons)).compute(client).values<double>() == std::vector{2.0, 1.0});
  const Coordinate times{"when", std::vector{0, 90, 180, 270}, {{"units", "days since 2000-07-01"}}};
  CHECK_THROWS_WITH(spring_and_summer + normals.with_coord(times), ContainsSubstring("has times"));
}

TEST_CASE_METHOD(Sandbox, "long rows are grouped in several chunks, whatever their source") {
  const weft::Client client = e2e::local_cluster(2, 1);
  Labels labels(60);
  for (std::size_t row = 0; row < labels.size(); ++row) labels[row] = static_cast<std::int64_t>(row / 4 % 6);
  const Array made = random({60, 2, 40'000}, {9, 2, -1}, 1), stored = made.persist(client);
  const Array joined = concatenate({stored.slice({{0, 25}}), made.slice({{25, {}}})}, 0).rechunk({20, -1, -1});
  for (const Array& x : {made, stored, joined}) {
    const Array means = x.groupby(labels, 0).mean(), highest = x.transpose({1, 0, 2}).groupby(labels, 1).max();
    for (const std::int64_t group : {0, 3, 5}) {
      Labels rows;
      for (std::int64_t row = 0; row < 60; ++row) {
        if (labels[row] == group) rows.push_back(row);
      }
      const Array members = made.take(rows, 0);
      const Array agree =
          (abs(means.slice({group}) - members.mean({0})) < 1e-15) & (highest.slice({{}, group}) == members.max({0}));
      CHECK(mismatch(client, agree.all(), {true}) == no_mismatch);
    }
  }
  CHECK(made.groupby(labels, 0).mean().chunks()[0].size() == 6);
}

TEST_CASE("bad groups and windows are refused where they are written") {
  const Array x = ones({4, 3});
  CHECK_THROWS_WITH(x.groupby({1, 2, 3}, 0), ContainsSubstring("3 labels for axis 0 of the shape (4, 3)"));
  CHECK_THROWS_WITH(ones({0}).groupby({}, 0), ContainsSubstring("has 0"));
  CHECK_THROWS_WITH(x.with_dims({"time", "lat"}).groupby({1, 2, 3, 1}, 0) * ones({3}).with_dims({"lat"}),
                    ContainsSubstring("along another axis"));
  CHECK_THROWS_WITH(x.groupby({1, 2, 1, 2}, 0) - x, ContainsSubstring("the 2 groups along axis 0"));
  CHECK_THROWS_WITH(x.rolling(0, 3), ContainsSubstring("the length first, and the axis second"));
  CHECK_THROWS_WITH(x.rolling(2, 0, {.min_periods = 0}), ContainsSubstring("min_periods cannot be 0"));
  CHECK_THROWS_WITH(ones({0, 3}).argmin(0), ContainsSubstring("argmin has no value"));
}

TEST_CASE_METHOD(Sandbox, "a huge element leaves no trace in the windows that it has left") {
  const weft::Client client = e2e::local_cluster(1, 2);
  const Array position = arange(1000, {20});
  for (const double huge : {1e300, inf}) {
    for (const std::int64_t window : {3, 20, 333}) {
      const Rolling windows = where(position == 30, huge, 1e9 + position % 2).rolling(window, 0);
      const std::vector<Slice> after{{30 + window, {}}};
      const Array ones_in_window = window / 2 + window % 2 * (position % 2);
      CAPTURE(huge, window);
      CHECK(mismatch(client, (windows.sum() == 1e9 * static_cast<double>(window) + ones_in_window).slice(after).all(),
                     {true}) == no_mismatch);
      const Array share = ones_in_window / window;
      CHECK(mismatch(client, (abs(windows.var() - share * (1 - share)) < 1e-14).slice(after).all(), {true}) ==
            no_mismatch);
    }
  }
}

TEST_CASE_METHOD(Sandbox, "running sums are compensated across thousands of chunks") {
  const weft::Client client = e2e::local_cluster(1, 2);
  CHECK(mismatch(client, row({1e17, 1.0, 1.0, -1e17, 0.5}).cumsum(0), {1e17, 1e17, 1e17, 2.0, 2.5}) == no_mismatch);
  CHECK(mismatch(client, arange(6000, {3}).cumsum(0).slice({-1}), {6000L * 5999 / 2}) == no_mismatch);
}

TEST_CASE_METHOD(Sandbox, "argmin finds the first of equal elements, whichever chunk has it") {
  const weft::Client client = e2e::local_cluster(1, 2);
  const Array x = from_array(Block{std::vector{5, 5, 5, 0, 0, 9, 5, 9}, {2, 4}}, {2, 2});
  CHECK(mismatch(client, x.argmin(), {3L}) == no_mismatch);
  CHECK(mismatch(client, x.transpose().argmax(), {3L}) == no_mismatch);
  CHECK(mismatch(client, full({100}, {7}, inf).argmin(0), {0L}) == no_mismatch);
  CHECK(mismatch(client, row({1.0, -inf, not_a_number, not_a_number}, 1).argmin(0), {2L}) == no_mismatch);
  // These integers are equal as floats.
  CHECK(mismatch(client, row({INT64_MAX - 1, INT64_MAX, INT64_MAX}).argmax(0), {1L}) == no_mismatch);
}
