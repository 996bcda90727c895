// Tests the results of array operations. The expected types and special values are those of NumPy 2.

#include <cstdlib>
#include <numbers>

#include "tests/e2e/array/expressions.hpp"
#include "tests/e2e/array/numpy/generator.hpp"
#include "tests/e2e/array/support.hpp"
#include "tests/support/python.hpp"

using e2e::Sandbox;

TEST_CASE_METHOD(Sandbox, "random expressions, shapes and chunks agree with a reference implementation") {
  const weft::Client client = e2e::local_cluster(2, 1);
  const unsigned seeds = numpy::seed_count(60);
  for (unsigned seed = 0; seed < seeds; ++seed) REQUIRE_NOTHROW(check_random_expressions(client, seed));
}

TEST_CASE_METHOD(Sandbox, "random expressions agree with NumPy and xarray") {
  if (!has_python()) return;
  REQUIRE_NOTHROW(numpy::check_seeds(e2e::local_cluster(2, 1), 0, numpy::seed_count(50)));
}

TEST_CASE("a number takes the array's type if it is of that kind") {
  const Array b = full({2}, {}, true), i = full({2}, {}, 1), l = arange(2), f = full({2}, {}, 1.0F), d = ones({2});
  const auto have = [](DType dtype, std::initializer_list<Array> arrays) {
    std::string wrong;
    for (const Array& x : arrays) wrong += x.dtype() == dtype ? "." : "X";
    return wrong.find('X') == std::string::npos ? "" : wrong;
  };
  CHECK(have(DType::boolean, {b + true, b * b, abs(b), ~b, !d, b.max(), d.any(), minimum(b, b), f < 1, floor(b)}) ==
        no_mismatch);
  CHECK(have(DType::int32, {i + 1L, i * true, i + b, floor(i), i % 2, power(i, 2), i.min(), where(d, i, 0), b % b}) ==
        no_mismatch);
  CHECK(have(DType::int64, {b + 1, i + l, i.sum(), b.sum(), floor_divide(l, i), where(b, 1, 2), l & i}) == no_mismatch);
  CHECK(have(DType::float32, {f * 2.0, 1 / f, f + b, sqrt(f), f.sum(), f.mean(), f.std(), clip(f, 0, 0.5),
                              power(f, 0.5), sin(b)}) == no_mismatch);
  CHECK(have(DType::float64, {f + i, f + d, i / i, b / b, i * 1.0F, b + 0.5, sqrt(i), rint(l), i.mean(), b.var(),
                              f + d.sum(), power(i, 0.5), i / (1L << 40), hypot(i, i)}) == no_mismatch);
}

TEST_CASE("bad shapes, axes, chunks and types are refused before anything runs") {
  const Array x = random({4, 3}, {2, 2}, 1), flags = x > 0.5, ints = x.astype(DType::int32);
  CHECK_THROWS_WITH(x + zeros({5, 2}), ContainsSubstring("(4, 3) and (5, 2)"));
  CHECK_THROWS_WITH(x > zeros({4}), ContainsSubstring("(4, 3) and (4,)"));
  CHECK_THROWS_WITH(where(flags, 1, zeros({0})), ContainsSubstring("(4, 3) and (0,)"));
  CHECK_THROWS_WITH(x.sum({2}), ContainsSubstring("(4, 3) has no axis 2"));
  CHECK_THROWS_WITH(x.mean({1, -1}), ContainsSubstring("axis 1 twice"));
  CHECK_THROWS_WITH(x.transpose({0}), ContainsSubstring("Name each axis once"));
  CHECK_THROWS_WITH(x.slice({{}, -4}), ContainsSubstring("-4 is outside axis 1"));
  CHECK_THROWS_WITH(x.slice({0, 0, 0}), ContainsSubstring("3 slices are too many"));
  CHECK_THROWS_WITH(x.slice({{0, 1, 0}}), ContainsSubstring("step 0"));
  CHECK_THROWS_WITH(x.rechunk({2}), ContainsSubstring("(2,) do not fit the shape (4, 3)"));
  CHECK_THROWS_WITH(x.rechunk({2, 0}), ContainsSubstring("length 0, on axis 1"));
  CHECK_THROWS_WITH(zeros({0, 3}).max({0}), ContainsSubstring("no elements"));
  CHECK_THROWS_WITH(zeros({-1}), ContainsSubstring("negative length"));
  CHECK_THROWS_WITH(zeros({1L << 40, 1L << 40}), ContainsSubstring("too large"));
  CHECK_THROWS_WITH(zeros({1L << 40}, {1}), ContainsSubstring("Use larger chunks"));
  CHECK_THROWS_WITH(zeros({1 << 13, 1}, {1, 1}) + zeros({1 << 13}, {1}), ContainsSubstring("Use larger chunks"));
  CHECK_THROWS_WITH(flags - flags, ContainsSubstring("Use ^"));
  CHECK_THROWS_WITH(-flags, ContainsSubstring("Use !"));
  CHECK_THROWS_WITH(x & flags, ContainsSubstring("logical_and"));
  CHECK_THROWS_WITH(ints + (1L << 31), ContainsSubstring("2147483648 does not fit"));
  CHECK_THROWS_WITH(power(ints, -1), ContainsSubstring("negative integer power"));
  CHECK_THROWS_WITH(Block(std::vector{1, 2, 3}, {2, 2}), ContainsSubstring("3 elements do not fit the shape (2, 2)"));
  CHECK_THROWS_WITH(Block(DType::int32, {2}).values<double>(), ContainsSubstring("int32 was read as float64"));
  CHECK_THROWS_WITH(Block(DType::int32, {2}).item<int>(), ContainsSubstring("needs one element"));
}

TEST_CASE_METHOD(Sandbox, "operations treat zeros, infinities, NaN and overflow as NumPy does") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const Array x = row({7.0, -7.0, 7.0, 0.0, 1.0, inf, -1.0, not_a_number, 1.0}),
              y = row({2.0, 2.0, -2.0, 0.0, 0.0, 2.0, inf, 1.0, 0.1}, 4);
  CHECK(mismatch(client, x / y, {3.5, -3.5, -3.5, not_a_number, inf, inf, 0.0, not_a_number, 10.0}) == no_mismatch);
  CHECK(mismatch(client, floor_divide(x, y),
                 {3.0, -4.0, -4.0, not_a_number, inf, not_a_number, -1.0, not_a_number, 9.0}) == no_mismatch);
  CHECK(mismatch(client, x % y,
                 {1.0, 1.0, -1.0, not_a_number, not_a_number, not_a_number, inf, not_a_number, 0.09999999999999995}) ==
        no_mismatch);
  CHECK(mismatch(client, minimum(y, x), {2.0, -7.0, -2.0, 0.0, 0.0, 2.0, -1.0, not_a_number, 0.1}) == no_mismatch);
  CHECK(mismatch(client, sign(x), {1.0, -1.0, 1.0, 0.0, 1.0, 1.0, -1.0, not_a_number, 1.0}) == no_mismatch);
  CHECK(mismatch(client, power(x, y), {49.0, 49.0, 1 / 49.0, 1.0, 1.0, inf, 1.0, not_a_number, 1.0}, 1) == no_mismatch);
  CHECK(mismatch(client, clip(x, -1, 2), {2.0, -1.0, 2.0, 0.0, 1.0, 2.0, -1.0, not_a_number, 1.0}) == no_mismatch);

  const Array special = row({0.0, -inf, not_a_number, 2.0});
  CHECK(mismatch(client, isnan(special), {false, false, true, false}) == no_mismatch);
  CHECK(mismatch(client, isinf(special), {false, true, false, false}) == no_mismatch);
  CHECK(mismatch(client, isfinite(special), {true, false, false, true}) == no_mismatch);
  CHECK(mismatch(client, special == special, {true, true, false, true}) == no_mismatch);
  CHECK(mismatch(client, special <= 0, {true, true, false, false}) == no_mismatch);
  CHECK(mismatch(client, !special, {true, false, false, false}) == no_mismatch);
  CHECK(mismatch(client, logical_xor(special, special > 0), {false, true, true, false}) == no_mismatch);
  CHECK(mismatch(client, logical_and(special, 3) | logical_or(special < -1, false), {false, true, true, true}) ==
        no_mismatch);
  CHECK(mismatch(client, special.astype(DType::int32), {0, INT32_MIN, INT32_MIN, 2}) == no_mismatch);
  CHECK(mismatch(client, rint(row({0.5, 1.5, -2.5})) + ceil(row({0.1, -0.9, 1.0})) + trunc(row({-1.9, 1.9, 0.0})),
                 {0.0, 3.0, -1.0}) == no_mismatch);

  const Array i = row({7, -7, INT32_MIN, 5, INT32_MAX}), j = row({-2, 2, -1, 0, 1});
  CHECK(mismatch(client, floor_divide(i, j), {-4, -4, INT32_MIN, 0, INT32_MAX}) == no_mismatch);
  CHECK(mismatch(client, i % j, {-1, 1, 0, 0, 0}) == no_mismatch);
  CHECK(mismatch(client, i + j, {5, -5, INT32_MAX, 5, INT32_MIN}) == no_mismatch);
  CHECK(mismatch(client, abs(i), {7, 7, INT32_MIN, 5, INT32_MAX}) == no_mismatch);
  CHECK(mismatch(client, -j * (~j ^ 1), {0, 8, 1, 0, 1}) == no_mismatch);
  CHECK(mismatch(client, power(j, 3), {-8, 8, -1, 0, 1}) == no_mismatch);
  CHECK(mismatch(client, i < (1L << 40), {true, true, true, true, true}) == no_mismatch);
  CHECK(mismatch(client, (row({INT64_MAX - 1, INT64_MAX}) + 0).min(), {INT64_MAX - 1}) == no_mismatch);
  CHECK_THROWS_WITH(power(i, j).compute(client), ContainsSubstring("negative integer power"));
}

TEST_CASE_METHOD(Sandbox, "each maths function is the one that its name says") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const std::vector<std::pair<Array (*)(const Array&), double (*)(double)>> functions{
      {sqrt, std::sqrt},    {cbrt, std::cbrt}, {exp, std::exp},     {exp2, std::exp2},     {expm1, std::expm1},
      {log, std::log},      {log2, std::log2}, {log10, std::log10}, {log1p, std::log1p},   {sin, std::sin},
      {cos, std::cos},      {tan, std::tan},   {arcsin, std::asin}, {arccos, std::acos},   {arctan, std::atan},
      {sinh, std::sinh},    {cosh, std::cosh}, {tanh, std::tanh},   {arcsinh, std::asinh}, {arccosh, std::acosh},
      {arctanh, std::atanh}};
  for (const auto& [lazy, expected] : functions)
    CHECK(mismatch(client, lazy(row({0.3, 1.7, -2.0})), {expected(0.3), expected(1.7), expected(-2)}, 6) ==
          no_mismatch);
  for (const DType dtype : {DType::float32, DType::float64}) {
    const Array exponents = arange(38).astype(dtype);
    CHECK((log10(power(10, exponents)) == exponents).all().compute(client).item<bool>());
    CHECK((log2(exp2(-3 * exponents)) == -3 * exponents).all().compute(client).item<bool>());
  }
  CHECK(mismatch(client, arctan2(row({1.0, 0.0}), -1), {0.75 * std::numbers::pi, std::numbers::pi}, 1) == no_mismatch);
  CHECK(mismatch(client, hypot(row({3e200, not_a_number}), row({4e200, inf})), {5e200, inf}, 1) == no_mismatch);
}

TEST_CASE_METHOD(Sandbox, "sums and variances keep their digits, however they are chunked") {
  const weft::Client client = e2e::local_cluster(2, 1);
  const std::int64_t chunk = GENERATE(1, 7, 1000);
  const Array place = arange(600, {chunk}) % 3;
  const Array cancelling = where(place == 0, 1e17, where(place == 1, 1.0, -1e17));
  CHECK(mismatch(client, cancelling.sum(), {200.0}) == no_mismatch);
  CHECK(mismatch(client, (cancelling.slice({{}, Slice::newaxis()}) * ones({2})).sum({0}), {200.0, 200.0}) ==
        no_mismatch);
  CHECK(mismatch(client, (place + 1e15).var(), {2.0 / 3}, 20) == no_mismatch);
  CHECK(mismatch(client, (place + 1e15).std({0}, {.ddof = 200}), {1.0}, 20) == no_mismatch);
  CHECK(mismatch(client, full({600}, {chunk}, 1e300).var(), {0.0}) == no_mismatch);
  CHECK(mismatch(client, full({1000, 20'000}, {1000, 40 * chunk}, 0.1F).mean(), {0.1F}) == no_mismatch);
  CHECK(mismatch(client, full({600}, {chunk}, INT32_MAX).sum(), {600L * INT32_MAX}) == no_mismatch);

  const Array with_infinity = where(arange(600, {chunk}) == 300, inf, 1.0);
  CHECK(mismatch(client, with_infinity.sum(), {inf}) == no_mismatch);
  CHECK(mismatch(client, with_infinity.var(), {not_a_number}) == no_mismatch);
  CHECK(mismatch(client, (with_infinity - with_infinity).max(), {not_a_number}) == no_mismatch);
  CHECK(mismatch(client, (with_infinity - with_infinity).any(), {true}) == no_mismatch);
}

TEST_CASE_METHOD(Sandbox, "empty arrays and those without axes work") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const Array empty = random({0, 2}, {3, 1}, 1);
  CHECK(sin(empty).compute(client).shape() == Shape{0, 2});
  CHECK(Array{}.compute(client).values<double>().empty());
  CHECK(mismatch(client, empty.sum({0}), {0.0, 0.0}) == no_mismatch);
  CHECK(mismatch(client, empty.mean(), {not_a_number}) == no_mismatch);
  CHECK(mismatch(client, empty.var(), {not_a_number}) == no_mismatch);
  CHECK(mismatch(client, empty.all() & !empty.any(), {true}) == no_mismatch);
  CHECK(empty.max({1}).compute(client).shape() == Shape{0});
  CHECK((full({}, {}, 2) * arange(4).sum()).sum().compute(client).item<std::int64_t>() == 12);
}

TEST_CASE_METHOD(Sandbox, "random numbers depend on the seed and the position alone") {
  const weft::Client client = e2e::local_cluster(2, 1);
  const Array x = random({1000, 1000}, {300, 77}, 1);
  CHECK((x == random({1000, 1000}, {}, 1)).all().compute(client).item<bool>());
  // The array has far more than 2^32 elements, so a 32-bit counter would repeat its numbers.
  const Array huge = random({1 << 20, 1L << 32}, {1 << 10, -1}, 1);
  CHECK((huge.slice({0, {0, 1000}}) == x.slice({0})).all().compute(client).item<bool>());
  CHECK(!(huge.slice({1, {0, 1000}}) == x.slice({0})).any().compute(client).item<bool>());

  const auto near = [&](const Array& array, double expected, double deviation) {
    return std::abs(array.mean().compute(client).item<double>() - expected) < 5 * deviation / 1000;
  };
  CHECK(((x >= 0) & (x < 1)).all().compute(client).item<bool>());
  CHECK(near(x, 0.5, 0.29));
  CHECK(near(x < 0.01, 0.01, 0.1));
  CHECK(near((x * 0x1p44) % 1, 0.5 - 0x1p-9, 0.29));
  CHECK(near((x.slice({{}, {1, {}}}) - 0.5) * (x.slice({{}, {0, -1}}) - 0.5), 0, 1.0 / 12));
  for (const std::uint64_t seed : {0UL, 2UL, 1 + (1UL << 32)})
    CHECK(near((x - 0.5) * (random(x.shape(), {}, seed) - 0.5), 0, 1.0 / 12));
}
