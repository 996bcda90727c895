#include "tests/e2e/array/cuda/layouts.hpp"

#include "tests/e2e/array/support.hpp"

namespace {

/// A random array that is persisted on the host, so that making it needs no GPU kernel.
Array stored(const weft::Client& client, const Shape& shape, DType dtype = DType::float64, const Shape& chunks = {}) {
  const Array values = (random(shape, chunks, shape[0]) * 200 - 50).astype(dtype);
  return values.persist(client.with({.gpus = 0}));
}

}  // namespace

#define CHECK_ON_GPU(array, ulps) CHECK(gpu_mismatch(client, array, ulps) == no_mismatch)

void check_row_layouts(const weft::Client& client) {
  const Array line = stored(client, {70'003}, DType::float32), flags = stored(client, {70'003}, DType::boolean);
  CHECK_ON_GPU(where(flags, line, -line), 0);
  CHECK_ON_GPU(line.sum(), 1);
  CHECK_ON_GPU(line.slice({{1, {}}}).var(), 4);
  CHECK_ON_GPU(line.slice({{{}, {}, -3}}).min(), 0);
  for (const Shape& shape : {Shape{3, 9001}, Shape{4000, 3}, Shape{150, 100}}) {
    CAPTURE(shape);
    const Array x = stored(client, shape, DType::int32);
    CHECK_ON_GPU(x.sum({1}), 0);
    CHECK_ON_GPU(x.slice({{}, {1, {}}}).max(), 0);
    CHECK_ON_GPU(x * x.slice({0}) + x.slice({{}, {0, 1}}), 0);
  }
  const Array grid = stored(client, {90, 260}, DType::float64, {40, 260});
  const Slice inside{1, -1};
  CHECK_ON_GPU(abs(grid.slice({{0, -2}, inside}) - grid.slice({inside, {2, {}}})).mean(), 2);
  const Array box = stored(client, {4, 5, 6, 7, 40});
  CHECK_ON_GPU(box.slice({{}, {1, {}}, {1, {}}, {1, {}}, {2, {}}}).var({1, 3, 4}), 100);
}

void check_column_layouts(const weft::Client& client) {
  for (const Shape& shape : {Shape{700, 130}, Shape{20'000, 3}, Shape{2, 5000}, Shape{300, 71}}) {
    CAPTURE(shape);
    const Array x = stored(client, shape);
    CHECK_ON_GPU((x + 1e9).var({0}), 100);
    CHECK_ON_GPU(x.transpose().sum({1}), 1);
  }
  const Array box = stored(client, {9, 3, 50, 36}, DType::int64);
  CHECK_ON_GPU(box.min({0, 2}), 0);
  CHECK_ON_GPU(random({7, 3000}, {}, 1).mean({0}), 2);
}

void check_tile_layouts(const weft::Client& client) {
  const Array x = stored(client, {3, 101, 101}), small = stored(client, {3, 101, 101}, DType::float32);
  const Array mixed = x * x.transpose({0, 2, 1}) + small.transpose({0, 2, 1});
  CHECK_ON_GPU(mixed, 0);
  for (const Shape& axes : {Shape{0, 1, 2}, Shape{1, 2}, Shape{0, 1}, Shape{2}, Shape{0}}) {
    CAPTURE(axes);
    CHECK_ON_GPU(mixed.var(axes), 100);
  }
  // This sum has more transposed leaves than fit in shared memory, and one of them runs backwards.
  const Array wide = stored(client, {40, 300});
  Array total = wide.slice({{}, {249, {}, -1}}).transpose();
  for (std::int64_t shift = 0; shift < 5; ++shift) total = total + wide.slice({{}, {shift, shift + 250}}).transpose();
  CHECK_ON_GPU(total, 0);
}

void check_every_reduction(const weft::Client& client) {
  const Array integers = stored(client, {70, 132}, DType::int32), numbers = stored(client, {70, 132});
  const Array x = where(numbers > 100, not_a_number, rint(numbers)).persist(client.with({.gpus = 0}));
  CHECK_ON_GPU(x.nanmean({0}), 2);
  CHECK_ON_GPU(x.nanmin({1}), 0);
  CHECK_ON_GPU(x.nanmax({0}), 0);
  CHECK_ON_GPU(x.nanvar({1}, {.ddof = 1}), 100);
  CHECK_ON_GPU(x.argmin(0), 0);
  CHECK_ON_GPU(rint(numbers).argmax(1), 0);
  CHECK_ON_GPU(integers.transpose().argmin(), 0);
  CHECK_ON_GPU((integers.slice({{}, {0, 70}}) + integers.slice({{}, {0, 70}}).transpose()).argmax(1), 0);
  std::vector<std::int64_t> labels(70);
  for (std::size_t row = 0; row < labels.size(); ++row) labels[row] = static_cast<std::int64_t>(row / 20 % 2);
  CHECK_ON_GPU(x.groupby(labels, 0).mean(), 2);
}

void check_every_operation(const weft::Client& client) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    const Array v = (random({50}, {}, 1) * 0.8 + 0.1).astype(dtype), w = v + 1.5;
    Array total = v;
    for (const Array& term : {cbrt(v),       exp(v),        exp2(v),       expm1(v),
                              log(w),        log2(w),       log10(w),      log1p(v),
                              sin(v),        cos(v),        tan(v),        arcsin(v),
                              arccos(v),     arctan(v),     sinh(v),       cosh(v),
                              tanh(v),       arcsinh(v),    arccosh(w),    arctanh(v),
                              power(v, w),   hypot(v, w),   arctan2(v, w), sqrt(v),
                              rint(w),       ceil(v),       floor(w),      trunc(w),
                              sign(v),       abs(-v),       w % v,         floor_divide(w, v),
                              minimum(v, w), maximum(v, w), v / w})
      total = total + term;
    CHECK_ON_GPU(total, 40);
  }
  for (const DType dtype : {DType::int32, DType::int64}) {
    const Array i = (arange(50) - 25).astype(dtype), j = (arange(50) % 7 - 3).astype(dtype);
    const Array bits = ((i & j) | (i ^ 5)) + (i % j) * floor_divide(i, j) - abs(-i) * sign(j);
    CHECK_ON_GPU(where(((i < j) | (i == 3)) & (i != 0) & (j <= 2), minimum(bits, i), maximum(bits, j)), 0);
  }
}
