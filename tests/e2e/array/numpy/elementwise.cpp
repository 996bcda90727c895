// The element-wise operations, slices and transposes of the property tests.

#include <array>
#include <cmath>
#include <numeric>

#include "tests/e2e/array/numpy/generator.hpp"

namespace numpy {
namespace {

/// What weft's maths functions may be off by, and NumPy's too.
constexpr double maths_ulps = 10;

template <class Function>
struct Named {
  const char* name;
  Function* function;
  double ulps = 0;
};
#define EXACT(name) \
  { #name, wa::name }
#define MATHS(name) \
  { #name, wa::name, maths_ulps }

Step unary(Generator& random, const Value& x) {
  // clang-format off
  static constexpr auto functions = std::to_array<Named<wa::Array(const wa::Array&)>>({
      {"negative", wa::operator-}, {"invert", wa::operator~}, {"logical_not", wa::operator!}, EXACT(logical_not),
      EXACT(abs), EXACT(sign), EXACT(square), EXACT(floor), EXACT(ceil), EXACT(trunc), EXACT(rint), EXACT(sqrt),
      EXACT(isnan), EXACT(isinf), EXACT(isfinite), MATHS(cbrt), MATHS(exp), MATHS(exp2), MATHS(expm1), MATHS(log),
      MATHS(log2), MATHS(log10), MATHS(log1p), MATHS(sin), MATHS(cos), MATHS(tan), MATHS(arcsin), MATHS(arccos),
      MATHS(arctan), MATHS(sinh), MATHS(cosh), MATHS(tanh), MATHS(arcsinh), MATHS(arccosh), MATHS(arctanh)});
  // clang-format on
  const auto chosen = random.one_of(functions);
  return {fmt::format("ufunc(np.{}, {})", chosen.name, x.name), [=] { return chosen.function(x.lazy); }, chosen.ulps};
}

/// An array or a plain number, and its spelling in Python.
struct AnyOperand {
  wa::Operand operand;
  std::string python;
};

AnyOperand any_operand(Generator& random, const Value& x) {
  if (!random.one_in(3)) {
    const Value y = random.any_operand_for(x);
    return {y.lazy, y.name};
  }
  if (random.one_in(8)) return {true, "True"};
  if (random.one_in(2)) {
    const std::int64_t number = random.one_of(std::array<std::int64_t, 8>{0, 1, 2, 3, -1, -7, 40, 3'000'000'000});
    return {number, std::to_string(number)};
  }
  const double number = random.one_of(std::array{0.0, 0.5, 2.0, -1.0, 0.1, -3.7, 1e10, HUGE_VAL, std::nan("")});
  return {number, fmt::format("float('{}')", number)};
}

Step binary(Generator& random, const Value& x) {
  // clang-format off
  static constexpr auto functions = std::to_array<Named<wa::Array(const wa::Operand&, const wa::Operand&)>>({
      {"add", wa::operator+}, {"add", wa::operator+}, {"subtract", wa::operator-}, {"subtract", wa::operator-},
      {"multiply", wa::operator*}, {"multiply", wa::operator*}, {"divide", wa::operator/}, {"divide", wa::operator/},
      {"remainder", wa::operator%}, {"bitwise_and", wa::operator&}, {"bitwise_or", wa::operator|},
      {"bitwise_xor", wa::operator^}, {"equal", wa::operator==}, {"not_equal", wa::operator!=}, {"less", wa::operator<},
      {"less_equal", wa::operator<=}, {"greater", (wa::operator>)}, {"greater_equal", (wa::operator>=)},
      EXACT(floor_divide), EXACT(minimum), EXACT(maximum), EXACT(logical_and), EXACT(logical_or), EXACT(logical_xor),
      MATHS(power), MATHS(arctan2), MATHS(hypot)});
  // clang-format on
  const auto chosen = random.one_of(functions);
  AnyOperand a{x.lazy, x.name}, b = any_operand(random, x);
  if (random.one_in(3)) std::swap(a, b);
  return {fmt::format("ufunc(np.{}, {}, {})", chosen.name, a.python, b.python),
          [=] { return chosen.function(a.operand, b.operand); }, chosen.ulps};
}

Step where(Generator& random, const Value& x) {
  const Value condition = random.any_operand_for(x);
  const AnyOperand other = any_operand(random, x);
  return {fmt::format("where({}, {}, {})", condition.name, x.name, other.python),
          [=] { return wa::where(condition.lazy, x.lazy, other.operand); }};
}

Step astype(Generator& random, const Value& x) {
  const DType dtype = random.any_type();
  return {fmt::format("astype({}, '{}')", x.name, python(dtype)), [=] { return x.lazy.astype(dtype); }};
}

Step slice(Generator& random, const Value& x) {
  std::vector<wa::Slice> slices;
  std::string text;
  Shape lengths = x.lazy.shape();
  if (random.one_in(15)) lengths.resize(random.below(std::ssize(lengths) + 2), 3);
  for (const std::int64_t length : lengths) {
    if (random.one_in(8) && lengths.size() < 5) {
      slices.push_back(wa::Slice::newaxis());
      text += "None, ";
    }
    const auto position = [&] { return random.below(2 * length + 2) - length - 1; };
    if (random.one_in(8)) {
      const std::int64_t index = position();
      slices.emplace_back(index);
      text += fmt::format("{}, ", index);
      continue;
    }
    const auto bound = [&] { return random.one_in(4) ? std::optional{position()} : std::nullopt; };
    const auto spelled = [](std::optional<std::int64_t> index) { return index ? std::to_string(*index) : ""; };
    const std::optional<std::int64_t> start = bound(), stop = bound();
    const std::int64_t distance = random.one_in(3) ? random.below(length / 2 + 20) / 2 : 1;
    const std::int64_t step = random.one_in(3) ? -distance : distance;
    slices.emplace_back(start, stop, step);
    text += fmt::format("{}:{}:{}, ", spelled(start), spelled(stop), step);
  }
  return {fmt::format("{}[{}...]", x.name, text), [=] { return x.lazy.slice(slices); }};
}

Step transpose(Generator& random, const Value& x) {
  if (random.one_in(4)) return {x.name + ".T", [=] { return x.lazy.transpose(); }};
  Shape axes = x.lazy.shape();
  std::iota(axes.begin(), axes.end(), 0);
  for (std::int64_t i = 1; i < std::ssize(axes); ++i) std::swap(axes[i], axes[random.below(i + 1)]);
  if (!axes.empty() && random.one_in(5)) axes[0] = random.any_axis(x);
  return {fmt::format("{}.transpose({})", x.name, python(axes)), [=] { return x.lazy.transpose(axes); }};
}

wa::Block unchanged_block(const wa::Block& block) { return block; }
WEFT_TASK(unchanged_block);

/// The operations that keep the elements, and change only how they are stored.
Step storage(Generator& random, const Value& x) {
  if (random.one_in(2))
    return {x.name, [x, chunks = random.any_chunks(x.lazy.shape())] { return x.lazy.rechunk(chunks); }};
  if (random.one_in(2))
    return {x.name + " # persist", [x, client = random.client()] { return x.lazy.persist(client); }};
  return {x.name + " # map_blocks", [=] { return x.lazy.map_blocks(unchanged_block); }};
}

[[maybe_unused]] const bool are_added = add_operation("unary", 5, unary) && add_operation("binary", 8, binary) &&
                                        add_operation("where", 1, where) && add_operation("astype", 2, astype) &&
                                        add_operation("slice", 3, slice) && add_operation("transpose", 2, transpose) &&
                                        add_operation("storage", 3, storage);

}  // namespace
}  // namespace numpy
