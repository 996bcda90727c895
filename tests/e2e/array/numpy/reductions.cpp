// The reductions of the property tests.

#include <array>
#include <cmath>

#include "tests/e2e/array/numpy/generator.hpp"

namespace numpy {
namespace {

/// Sets the tolerance for a reduction by this name of up to `count` elements. It is for NumPy's errors, which sums in
/// the array's own type. If such a sum could overflow, the step becomes one that makes the elements smaller.
Step with_tolerance(Step step, const std::string& name, const Value& x, std::int64_t count) {
  const bool is_sum = name.ends_with("sum"), is_variance = name.ends_with("var");
  if (!is_sum && !is_variance && !name.ends_with("mean") && !name.ends_with("std")) return step;
  const double largest = magnitude(x);
  if (x.lazy.dtype() >= DType::float32 && largest > 1e15)
    return {fmt::format("np.arctan({})", x.name), [=] { return arctan(x.lazy); }, 10};
  step.ulps = 8 + static_cast<double>(count) / 2;
  step.scale = is_sum ? largest * std::sqrt(count) : is_variance ? largest * largest / 100 : largest;
  // The squares of tiny elements underflow.
  if (name.ends_with("std")) step.scale += x.lazy.dtype() == DType::float32 ? 1e-15 : 1e-145;
  return step;
}

struct NamedReduction {
  const char* name;
  wa::Array (wa::Array::*over_axes)(const Shape&, wa::ReduceOptions) const;
  wa::Array (wa::Array::*over_all)() const;
};
#define NAMED(name) \
  NamedReduction { #name, &wa::Array::name, &wa::Array::name }

Step reduction(Generator& random, const Value& x) {
  static constexpr std::array reductions{NAMED(sum), NAMED(mean), NAMED(min), NAMED(max),
                                         NAMED(var), NAMED(std),  NAMED(any), NAMED(all)};
  const NamedReduction chosen = random.one_of(reductions);
  const std::string name = chosen.name;
  if (random.one_in(8)) {
    return with_tolerance({fmt::format("np.{}({})", name, x.name), [=] { return (x.lazy.*chosen.over_all)(); }}, name,
                          x, x.lazy.size());
  }
  const Shape axes = random.any_axes(x);
  const wa::ReduceOptions options{.keepdims = random.one_in(2), .ddof = static_cast<int>(random.below(3))};
  const std::string ddof = name.ends_with("var") || name.ends_with("std") ? fmt::format(", ddof={}", options.ddof) : "";
  std::int64_t count = 1;
  for (const std::int64_t axis : axes) count *= length_of(x, axis);
  return with_tolerance(
      {fmt::format("np.{}({}, {}, keepdims={}{})", name, x.name, python(axes), python(options.keepdims), ddof),
       [=] { return (x.lazy.*chosen.over_axes)(axes, options); }},
      name, x, count);
}

[[maybe_unused]] const bool are_added = add_operation("reduction", 7, reduction);

}  // namespace
}  // namespace numpy
