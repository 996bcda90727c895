// The reductions of the property tests.

#include <array>
#include <cmath>
#include <set>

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

/// The argument `ddof`, if the reduction by this name takes it.
std::string ddof_for(const std::string& name, int ddof) {
  return name.ends_with("var") || name.ends_with("std") ? fmt::format("ddof={}", ddof) : "";
}

struct NamedReduction {
  const char* name;
  wa::Array (wa::Array::*over_axes)(const Shape&, wa::ReduceOptions) const;
  wa::Array (wa::Array::*over_all)() const;
};
#define NAMED(name) \
  NamedReduction { #name, &wa::Array::name, &wa::Array::name }

Step reduction(Generator& random, const Value& x) {
  static constexpr std::array reductions{NAMED(sum),    NAMED(mean),   NAMED(min),    NAMED(max),    NAMED(var),
                                         NAMED(std),    NAMED(any),    NAMED(all),    NAMED(nansum), NAMED(nanmean),
                                         NAMED(nanmin), NAMED(nanmax), NAMED(nanvar), NAMED(nanstd)};
  const NamedReduction chosen = random.one_of(reductions);
  const std::string name = chosen.name;
  if (random.one_in(8)) {
    return with_tolerance({fmt::format("np.{}({})", name, x.name), [=] { return (x.lazy.*chosen.over_all)(); }}, name,
                          x, x.lazy.size());
  }
  const Shape axes = random.any_axes(x);
  const wa::ReduceOptions options{.keepdims = random.one_in(2), .ddof = static_cast<int>(random.below(3))};
  std::int64_t count = 1;
  for (const std::int64_t axis : axes) count *= length_of(x, axis);
  return with_tolerance({fmt::format("np.{}({}, {}, keepdims={}, {})", name, x.name, python(axes),
                                     python(options.keepdims), ddof_for(name, options.ddof)),
                         [=] { return (x.lazy.*chosen.over_axes)(axes, options); }},
                        name, x, count);
}

Step arg_extreme(Generator& random, const Value& x) {
  const bool is_min = random.one_in(2);
  const std::string call = fmt::format("np.{}({}", is_min ? "argmin" : "argmax", x.name);
  if (random.one_in(3)) return {call + ")", [=] { return is_min ? x.lazy.argmin() : x.lazy.argmax(); }};
  const std::int64_t axis = random.any_axis(x);
  const wa::ReduceOptions options{.keepdims = random.one_in(2)};
  return {fmt::format("{}, {}, keepdims={})", call, axis, python(options.keepdims)),
          [=] { return is_min ? x.lazy.argmin(axis, options) : x.lazy.argmax(axis, options); }};
}

Step cumsum(Generator& random, const Value& x) {
  const std::int64_t axis = random.any_axis(x);
  return with_tolerance({fmt::format("np.cumsum({}, {})", x.name, axis), [=] { return x.lazy.cumsum(axis); }}, "sum", x,
                        length_of(x, axis));
}

/// Labels in runs, in cycles or at random, and now and then one too many.
std::vector<std::int64_t> any_labels(Generator& random, std::int64_t length) {
  const std::int64_t groups = 1 + random.below(random.one_in(4) ? 30 : 5), run = 1 + random.below(length / 2 + 1);
  const bool is_random = random.one_in(3);
  const std::int64_t factor = random.one_in(2) ? 1 : -1000;
  std::vector<std::int64_t> labels(length + (random.one_in(30) ? 1 : 0));
  for (std::int64_t i = 0; i < std::ssize(labels); ++i)
    labels[i] = factor * (is_random ? random.below(groups) : i / run % groups);
  return labels;
}

template <class Method>
struct NamedMethod {
  const char* name;
  Method method;
};

Step groupby(Generator& random, const Value& x) {
  using wa::GroupBy;
  static constexpr auto methods = std::to_array<NamedMethod<decltype(&GroupBy::sum)>>({{"sum", &GroupBy::sum},
                                                                                       {"mean", &GroupBy::mean},
                                                                                       {"min", &GroupBy::min},
                                                                                       {"max", &GroupBy::max},
                                                                                       {"var", &GroupBy::var},
                                                                                       {"std", &GroupBy::std}});
  const std::int64_t axis = random.any_axis(x);
  const std::vector<std::int64_t> labels = any_labels(random, length_of(x, axis));
  const std::string groups = fmt::format("groupby({}, {}, {})", x.name, axis, python(labels));
  if (random.one_in(7)) return {groups + ".count()", [=] { return x.lazy.groupby(labels, axis).count(); }};
  const auto chosen = random.one_of(methods);
  const std::string name = chosen.name;
  const wa::GroupReduceOptions options{.skipna = !random.one_in(3), .ddof = static_cast<int>(random.below(3))};
  return with_tolerance(
      {fmt::format("{}.{}({}{})", groups, name, options.skipna ? "" : "skipna=False, ", ddof_for(name, options.ddof)),
       [=] { return (x.lazy.groupby(labels, axis).*chosen.method)(options); }},
      name, x, std::ssize(labels));
}

Step group_arithmetic(Generator& random, const Value& x) {
  const std::int64_t axis = random.any_axis(x);
  const std::vector<std::int64_t> labels = any_labels(random, length_of(x, axis));
  const std::int64_t count = std::ssize(std::set(labels.begin(), labels.end()));
  Shape shape = x.lazy.shape();
  if (const std::int64_t axes = std::ssize(shape); random.one_in(4) || axis >= axes || axis < -axes)
    shape = {count};
  else
    shape[(axis + axes) % axes] = count;
  const Value y = random.any_array(shape);
  const std::int64_t choice = random.below(4);
  static constexpr std::array forms{"x - y", "y / x", "x * y", "y + x"};
  return {
      fmt::format("combine(lambda x, y: {}, {}, {}, {}, {})", forms.at(choice), x.name, y.name, axis, python(labels)),
      [=] {
        const wa::GroupBy groups = x.lazy.groupby(labels, axis);
        return choice == 0   ? groups - y.lazy
               : choice == 1 ? y.lazy / groups
               : choice == 2 ? groups * y.lazy
                             : y.lazy + groups;
      }};
}

Step rolling(Generator& random, const Value& x) {
  using Reduce = wa::Array (*)(const wa::Rolling&, int);
  static constexpr auto methods = std::to_array<NamedMethod<Reduce>>(
      {{"sum", [](const wa::Rolling& windows, int) { return windows.sum(); }},
       {"mean", [](const wa::Rolling& windows, int) { return windows.mean(); }},
       {"min", [](const wa::Rolling& windows, int) { return windows.min(); }},
       {"max", [](const wa::Rolling& windows, int) { return windows.max(); }},
       {"count", [](const wa::Rolling& windows, int) { return windows.count(); }},
       {"var", [](const wa::Rolling& windows, int ddof) { return windows.var(ddof); }},
       {"std", [](const wa::Rolling& windows, int ddof) { return windows.std(ddof); }}});
  const std::int64_t axis = random.any_axis(x);
  if (length_of(x, axis) == 0) return cumsum(random, x);  // xarray fails where weft gives an empty array.
  // xarray makes a copy of every window.
  const std::int64_t longest = std::min(length_of(x, axis) * 3 / 2 + 2, 1'000'000 / (x.lazy.size() + 1));
  const std::int64_t window = random.one_in(30) ? 0 : 1 + random.below(random.one_in(3) ? 4 : longest);
  wa::RollingOptions options{.center = random.one_in(2)};
  if (!random.one_in(3)) options.min_periods = random.one_in(2) ? 1 : random.below(window + 2);
  const auto chosen = random.one_of(methods);
  const int ddof = static_cast<int>(random.below(3));
  return with_tolerance({fmt::format("rolling({}, {}, {}, {}, {}).{}({})", x.name, window, axis, python(options.center),
                                     options.min_periods ? std::to_string(*options.min_periods) : "None", chosen.name,
                                     ddof_for(chosen.name, ddof)),
                         [=] { return chosen.method(x.lazy.rolling(window, axis, options), ddof); }},
                        chosen.name, x, window);
}

[[maybe_unused]] const bool are_added =
    add_operation("reduction", 8, reduction) && add_operation("argmin", 2, arg_extreme) &&
    add_operation("cumsum", 2, cumsum) && add_operation("groupby", 4, groupby) &&
    add_operation("group arithmetic", 1, group_arithmetic) && add_operation("rolling", 4, rolling);

}  // namespace
}  // namespace numpy
