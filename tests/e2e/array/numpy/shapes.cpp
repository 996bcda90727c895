// The operations of the property tests that join, reshape, index and multiply arrays.

#include <algorithm>
#include <array>
#include <numeric>

#include "tests/e2e/array/numpy/generator.hpp"
#include "tests/e2e/array/reference.hpp"

namespace numpy {
namespace {

constexpr std::int64_t max_elements = 40'000;

std::int64_t element_count(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies{});
}

Step unchanged(const Value& x) {
  return {x.name, [=] { return x.lazy; }};
}

Step join(Generator& random, const Value& x) {
  const bool is_stack = random.one_in(3);
  const std::int64_t axes = std::ssize(x.lazy.shape());
  const std::int64_t axis = is_stack ? random.below(2 * axes + 2) - axes - 1 : random.any_axis(x);
  if (axes > 4) return unchanged(x);
  std::vector<wa::Array> parts;
  std::string names;
  for (std::int64_t count = 1 + random.below(random.one_in(3) && x.lazy.size() < 3000 ? 9 : 3); count > 0; --count) {
    Shape shape = x.lazy.shape();
    if (!is_stack && axis >= -axes && axis < axes) shape[(axis + axes) % axes] = random.below(7);
    if (axes > 0 && random.one_in(60)) ++shape[0];
    const Value part = random.one_in(2) || element_count(shape) > max_elements ? x : random.any_array(shape);
    parts.push_back(part.lazy);
    names += part.name + ", ";
  }
  return {fmt::format("np.{}([{}], {})", is_stack ? "stack" : "concatenate", names, axis),
          [=] { return is_stack ? wa::stack(parts, axis) : wa::concatenate(parts, axis); }};
}

Step reshape(Generator& random, const Value& x) {
  // The prime factors of the lengths are dealt to the new axes, mostly in order, so that some axes stay as they are.
  std::vector<std::int64_t> factors;
  for (std::int64_t length : x.lazy.shape()) {
    if (length == 0) factors.push_back(0);
    for (std::int64_t factor = 2; length > 1; ++factor) {
      for (; length % factor == 0; length /= factor) factors.push_back(factor);
    }
  }
  if (random.one_in(4)) std::ranges::reverse(factors);
  Shape shape;
  for (const std::int64_t factor : factors) {
    if (shape.size() < 4 && random.one_in(8)) shape.push_back(1);
    if (shape.empty() || (shape.size() < 5 && random.one_in(2))) shape.push_back(1);
    shape.back() *= factor;
  }
  if (random.one_in(6)) shape.push_back(random.one_in(5) ? 2 : 1);
  if (!shape.empty() && random.one_in(3)) shape[random.below(std::ssize(shape))] = -1;
  return {fmt::format("{}.reshape({})", x.name, python(shape)), [=] { return x.lazy.reshape(shape); }};
}

Step take(Generator& random, const Value& x) {
  const std::int64_t axis = random.any_axis(x), length = length_of(x, axis);
  // NumPy checks no index of an empty result, and takes from a 0-d array as if it had an axis.
  if (x.lazy.size() == 0 || x.lazy.ndim() == 0) return unchanged(x);
  const std::int64_t count = random.below(std::min(3 * length + 4, max_elements * length / x.lazy.size()));
  const std::int64_t longest_run = random.one_in(2) ? 1 : count;
  std::vector<std::int64_t> indices;
  while (std::ssize(indices) < count) {
    const std::int64_t step = random.below(5) - 2;
    for (std::int64_t left = 1 + random.below(longest_run), index = random.below(2 * length) - length;
         left > 0 && index >= -length && index < length && std::ssize(indices) < count; --left, index += step)
      indices.push_back(index);
  }
  if (random.one_in(4)) std::ranges::sort(indices);
  if (random.one_in(30)) indices.push_back(random.one_in(2) ? length : -length - 1);
  return {fmt::format("np.take({}, np.array({}, int), {})", x.name, python(indices), axis),
          [=] { return x.lazy.take(indices, axis); }};
}

Step pad(Generator& random, const Value& x) {
  if (x.lazy.ndim() == 0) return unchanged(x);
  constexpr std::array names{"constant", "edge", "reflect", "symmetric", "wrap"};
  const std::int64_t mode = random.below(std::ssize(names));
  std::vector<std::pair<std::int64_t, std::int64_t>> widths;
  std::string text;
  Shape shape = x.lazy.shape();
  for (std::int64_t& length : shape) {
    const auto width = [&] { return random.below(random.one_in(4) ? 30 : 3); };
    const auto [before, after] = widths.emplace_back(std::pair{width(), width()});
    text += fmt::format("({}, {}), ", before, after);
    length += before + after;
  }
  if (element_count(shape) > max_elements) return unchanged(x);
  const double constant = random.one_of(std::array{0.0, 2.5, -7.0});
  return {fmt::format("np.pad({}, [{}], '{}'{})", x.name, text, names.at(mode),
                      mode == 0 ? fmt::format(", constant_values={}", constant) : ""),
          [=] {
            return wa::pad(x.lazy, widths, {static_cast<wa::PadMode>(mode), constant});
          }};
}

Step roll(Generator& random, const Value& x) {
  const auto any_shift = [&] { return random.one_in(2) ? random.below(5) - 2 : random.below(8000) - 4000; };
  if (x.lazy.ndim() == 0 || random.one_in(5)) {
    const std::int64_t shift = any_shift();
    return {fmt::format("np.roll({}, {})", x.name, shift), [=] { return wa::roll(x.lazy, shift); }};
  }
  Shape shifts, axes;
  for (std::int64_t count = 1 + random.below(3); count > 0; --count) {
    shifts.push_back(any_shift());
    axes.push_back(random.any_axis(x));
  }
  if (random.one_in(4)) (random.one_in(2) ? shifts : axes).resize(1);
  return {fmt::format("np.roll({}, {}, {})", x.name, python(shifts), python(axes)),
          [=] { return wa::roll(x.lazy, shifts, axes); }};
}

/// Gives each element the value of the one `shifts` further on, or of the nearest to that in the block.
wa::Block shifted_block(const wa::Block& block, const Shape& shifts) {
  const reference::Array values = reference::from_block(block);
  return reference::to_block(reference::tabulate(block.dtype(), block.shape(), [&](Shape index) {
    for (std::size_t axis = 0; axis < index.size(); ++axis)
      index[axis] = std::clamp<std::int64_t>(index[axis] + shifts[axis], 0, block.shape()[axis] - 1);
    return values.at(index);
  }));
}
WEFT_TASK(shifted_block);

Step map_overlap(Generator& random, const Value& x) {
  if (x.lazy.size() == 0 || x.lazy.size() > 3000 || x.lazy.ndim() > 3) return unchanged(x);
  // Without a margin at the ends, the task's nearest element is the edge.
  constexpr std::array modes{"'edge'", "'symmetric'", "'wrap'", "'edge'", "'constant', constant_values=3"};
  wa::OverlapOptions options{.constant_value = 3};
  options.boundary.clear();
  Shape shifts;
  std::string expression = x.name;
  for (std::size_t axis = 0; axis < x.lazy.ndim(); ++axis) {
    const std::int64_t mode = random.below(std::ssize(modes)), depth = random.below(random.one_in(5) ? 9 : 3);
    options.depth.push_back(depth);
    options.boundary.push_back(static_cast<wa::Boundary>(mode));
    shifts.push_back(random.one_in(2) ? depth : -depth);
    expression =
        fmt::format("np.pad({}, [({}, {}) if a == {} else (0, 0) for a in range({})], {}).take(range({}, {}), {})",
                    expression, depth, depth, axis, x.lazy.ndim(), modes.at(mode), depth + shifts.back(),
                    depth + shifts.back() + x.lazy.shape()[axis], axis);
  }
  return {expression, [=] { return x.lazy.map_overlap(options, shifted_block, shifts); }};
}

Step clip(Generator& random, const Value& x) {
  constexpr std::array<std::int64_t, 5> bounds{-5'000'000'000, -3, 0, 4, 5'000'000'000};
  const std::int64_t low = random.one_of(bounds), high = random.one_of(bounds);
  return {fmt::format("np.clip({}, {}, {})", x.name, low, high), [=] { return wa::clip(x.lazy, low, high); }};
}

Step matmul(Generator& random, const Value& x) {
  const bool is_left = random.one_in(2);
  const Shape& own = x.lazy.shape();
  const std::int64_t inner = own.empty() ? 1 : own[own.size() - (is_left || own.size() == 1 ? 1 : 2)];
  Shape shape{inner + (random.one_in(30) ? 1 : 0)};
  if (!random.one_in(4)) {
    shape.insert(is_left ? shape.end() : shape.begin(), random.below(random.one_in(2) ? 20 : 4));
    for (std::size_t axis = 3; axis <= 4 && random.one_in(2); ++axis) {
      const std::int64_t other = axis <= own.size() ? own[own.size() - axis] : 1;
      shape.insert(shape.begin(), random.one_in(3) ? 1 : other == 1 ? 1 + random.below(3) : other);
    }
  }
  // A sum of large finite numbers may overflow in one order of additions and not in another.
  if (element_count(shape) > max_elements || x.lazy.size() > 5000 || magnitude(x) > 1e30) return unchanged(x);
  const Value y = random.any_array(shape);
  const Value &a = is_left ? x : y, &b = is_left ? y : x;
  return {fmt::format("np.matmul({}, {})", a.name, b.name), [=] { return wa::matmul(a.lazy, b.lazy); }, 4,
          magnitude(a) * magnitude(b) * static_cast<double>(inner)};
}

[[maybe_unused]] const bool are_added =
    add_operation("join", 3, join) && add_operation("reshape", 2, reshape) && add_operation("take", 3, take) &&
    add_operation("pad", 3, pad) && add_operation("roll", 2, roll) && add_operation("map_overlap", 1, map_overlap) &&
    add_operation("clip", 1, clip) && add_operation("matmul", 2, matmul);

}  // namespace
}  // namespace numpy
