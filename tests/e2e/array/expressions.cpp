#include "tests/e2e/array/expressions.hpp"

#include <cmath>
#include <numeric>
#include <random>

#include "tests/e2e/array/reference.hpp"

namespace {

namespace wa = weft::array;
using reference::is_float;
using reference::Number;
using wa::DType;
using wa::Shape;
using Numbers = std::vector<Number>;

/// A lazy array with the values that the reference expects, and the error that is allowed in them.
struct Expression {
  wa::Array lazy;
  reference::Array expected;
  double ulps = 0;
};

DType real_type(DType dtype) {
  return is_float(dtype) ? dtype : dtype == DType::boolean ? DType::float32 : DType::float64;
}

/// Applies the operation in the arithmetic of `dtype`, since rounding twice can differ from rounding once.
template <class Operation>
Number in_type(DType dtype, Number x, Number y, Operation operation) {
  if (dtype == DType::float32) return operation(static_cast<float>(x), static_cast<float>(y));
  if (dtype == DType::float64) return operation(static_cast<double>(x), static_cast<double>(y));
  const auto bits = [](Number value) { return static_cast<std::uint64_t>(static_cast<std::int64_t>(value)); };
  return static_cast<std::int64_t>(operation(bits(x), bits(y)));
}

Number total(const Numbers& values) { return std::accumulate(values.begin(), values.end(), Number{0}); }

Number variance(const Numbers& values, int ddof) {
  const Number origin = values.empty() ? 0 : values[0];
  Number mean = 0, squares = 0;
  for (const Number value : values) mean += value - origin;
  for (const Number value : values) squares += std::pow(value - origin - mean / values.size(), 2);
  return squares / std::max<Number>(0, static_cast<Number>(values.size()) - ddof);
}

wa::Block same_block(const wa::Block& block) { return block; }
WEFT_TASK(same_block);

/// Derives each new expression from earlier ones, and checks it against the reference.
class ExpressionGenerator {
 public:
  ExpressionGenerator(const weft::Client& client, unsigned seed)
      : client_{client}, random_{seed}, log_{"seed " + std::to_string(seed)} {}

  void run() {
    pool_.push_back(leaf(any_shape()));
    for (int step = 0; step < 25; ++step) {
      const auto from = static_cast<std::size_t>(below(3) == 0 ? below(std::ssize(pool_)) : std::ssize(pool_) - 1);
      log_ += "\n" + std::to_string(pool_.size()) + " from " + std::to_string(from) + ":";
      Expression next = derive(pool_[from]);
      const reference::Array actual = reference::from_block(next.lazy.compute(client_));
      std::string problem = reference::difference(actual, next.expected, next.ulps);
      if (next.lazy.dtype() != actual.dtype || next.lazy.shape() != actual.shape)
        problem = "the lazy array's type or shape differs from its result's";
      if (!problem.empty()) throw std::runtime_error{log_ + "\n" + problem};
      // Later steps compute this expression again, fused and chunked in other ways, and must get exactly the same
      // values.
      if (next.lazy.size() < 20'000) pool_.push_back({next.lazy, actual});
      if (next.lazy.size() < 2 && below(2) == 0) pool_.push_back(leaf(any_shape()));
    }
  }

 private:
  std::int64_t below(std::int64_t count) {
    return static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(count));
  }
  DType any_type() { return static_cast<DType>(below(5)); }
  void note(const std::string& what, const Shape& numbers = {}) {
    log_ += " " + what;
    for (const std::int64_t number : numbers) log_ += " " + std::to_string(number);
  }

  Shape any_shape() {
    Shape shape;
    for (std::int64_t axes = below(5), max_length = 3000; axes > 0; --axes) {
      shape.push_back(below(25) == 0 ? 0
                                     : 1 + below(below(3) == 0 ? max_length : std::min<std::int64_t>(max_length, 9)));
      max_length /= std::max<std::int64_t>(1, shape.back());
    }
    std::shuffle(shape.begin(), shape.end(), random_);
    return shape;
  }

  Shape any_chunks(const Shape& shape) {
    Shape chunks;
    for (const std::int64_t length : shape)
      chunks.push_back(below(4) == 0 ? (below(2) == 0 ? -1 : wa::automatic) : 1 + length / 4 + below(length / 2 + 1));
    note("chunks", chunks);
    return chunks;
  }

  Expression leaf(const Shape& shape) {
    note("leaf", shape);
    if (below(3) == 0) {
      const std::uint64_t seed = random_();
      const wa::Block flat = wa::random({wa::zeros(shape).size()}, {-1}, seed).compute(client_.with({.gpus = 0}));
      return {wa::random(shape, any_chunks(shape), seed), {DType::float64, shape, reference::from_block(flat).values}};
    }
    if (shape.size() == 1 && below(2) == 0)
      return {wa::arange(shape[0], any_chunks(shape)),
              reference::tabulate(DType::int64, shape, [](const Shape& i) { return i[0]; })};
    const DType dtype = any_type();
    const bool has_specials = is_float(dtype) && below(4) == 0;
    const reference::Array expected = reference::tabulate(dtype, shape, [&](const Shape&) -> Number {
      if (has_specials && below(50) == 0) return std::array{NAN, INFINITY, -INFINITY}.at(below(3));
      return dtype == DType::boolean ? below(2) : static_cast<Number>(below(2001) - 1000) / 37;
    });
    return {wa::from_array(reference::to_block(expected), any_chunks(shape)), expected};
  }

  Expression second_operand(const Shape& shape) {
    const Expression& old = pool_[below(std::ssize(pool_))];
    if (reference::broadcast(shape, old.expected.shape) &&
        wa::zeros(*reference::broadcast(shape, old.expected.shape)).size() < 20'000 && below(2) == 0) {
      note("with an earlier one", old.expected.shape);
      return old;
    }
    Shape other = shape;
    if (below(3) == 0) other.erase(other.begin(), other.begin() + below(std::ssize(shape) + 1));
    for (std::int64_t& length : other) length = length == 1 ? 1 + below(2) : below(4) == 0 ? 1 : length;
    return leaf(other);
  }

  Expression derive(const Expression& x) {
    const std::int64_t choice = below(20);
    note("step", {choice});
    if (choice < 6) return binary(x, second_operand(x.expected.shape));
    if (choice < 9) return unary(x);
    if (choice < 12) return reduced(x);
    if (choice < 15) return sliced(x);
    if (choice < 17) return transposed(x);
    if (choice == 17) return {x.lazy.rechunk(any_chunks(x.expected.shape)), x.expected};
    return {choice == 18 ? x.lazy.persist(client_) : x.lazy.map_blocks(same_block), x.expected};
  }

  Expression binary(const Expression& x, const Expression& y) {
    const DType common = reference::promoted(x.expected.dtype, y.expected.dtype);
    const auto each = [&](DType operands, DType result, const std::function<Number(Number, Number)>& operation) {
      return reference::tabulate(
          result, reference::broadcast(x.expected.shape, y.expected.shape).value_or(Shape{}), [&](const Shape& i) {
            return operation(reference::as(operands, x.expected.at(i)), reference::as(operands, y.expected.at(i)));
          });
    };
    const auto arithmetic = [&](DType dtype, auto operation) {
      return each(dtype, dtype, [&](Number a, Number b) { return in_type(dtype, a, b, operation); });
    };
    const std::int64_t choice = below(9);
    note("binary", {choice});
    const wa::Array &a = x.lazy, &b = y.lazy;
    if (choice == 0) return {a * b, arithmetic(common, std::multiplies{})};
    if (choice == 1 && common != DType::boolean) return {a - b, arithmetic(common, std::minus{})};
    // The sign of a zero is not compared, so the test takes the absolute value: dividing by -0 would flip an infinity.
    if (choice == 2)
      return {abs(a / b), absolute(arithmetic(common == DType::float32 ? common : DType::float64, std::divides{}))};
    if (choice == 3) return {a >= b, each(common, DType::boolean, std::greater_equal{})};
    if (choice == 4) return {a != b, each(common, DType::boolean, std::not_equal_to{})};
    if (choice == 5)
      return {maximum(a, b),
              each(common, common, [](Number p, Number q) { return std::isnan(q) ? q : std::max(p, q); })};
    if (choice == 6)
      return {where(a < b, b, a), each(common, common, [](Number p, Number q) { return p < q ? q : p; })};
    if (choice == 7 && (common == DType::int32 || common == DType::int64)) {
      return {a % b,
              each(common, common, [](Number p, Number q) { return q == 0 ? 0 : std::fmod(std::fmod(p, q) + q, q); })};
    }
    return {a + b, arithmetic(common, std::plus{})};
  }

  static reference::Array absolute(reference::Array x) {
    for (Number& value : x.values) value = std::abs(value);
    return x;
  }

  Expression unary(const Expression& x) {
    const auto each = [&](DType dtype, Number (*function)(Number)) {
      return reference::tabulate(dtype, x.expected.shape,
                                 [&](const Shape& i) { return function(reference::as(dtype, x.expected.at(i))); });
    };
    const DType real = real_type(x.expected.dtype);
    const std::int64_t choice = below(7);
    note("unary", {choice});
    if (choice == 0) return {sin(x.lazy), each(real, sinl), 6};
    if (choice == 1) return {arccos(x.lazy), each(real, acosl), 6};
    if (choice == 2) return {log1p(x.lazy), each(real, log1pl), 6};
    if (choice == 3) return {sqrt(x.lazy), each(real, sqrtl), 1};
    if (choice == 4) return {floor(x.lazy), each(x.expected.dtype, floorl)};
    const DType dtype = any_type();
    const bool fits = std::ranges::all_of(x.expected.values, [](Number value) { return std::abs(value) < 0x1p31L; });
    if (!fits && !is_float(dtype))
      return {isnan(x.lazy), reference::tabulate(DType::boolean, x.expected.shape,
                                                 [&](const Shape& i) { return std::isnan(x.expected.at(i)); })};
    return {x.lazy.astype(dtype), each(dtype, [](Number value) { return value; })};
  }

  Expression reduced(const Expression& x) {
    const std::int64_t count = std::ssize(x.expected.shape);
    std::vector<bool> is_reduced;
    Shape axes;
    bool is_empty = false;
    for (std::int64_t axis = 0; axis < count; ++axis) {
      is_reduced.push_back(below(2) == 0);
      if (is_reduced.back()) axes.push_back(below(2) == 0 ? axis : axis - count);
      is_empty |= is_reduced.back() && x.expected.shape[axis] == 0;
    }
    std::shuffle(axes.begin(), axes.end(), random_);
    const wa::ReduceOptions options{.keepdims = below(2) == 0, .ddof = static_cast<int>(below(2))};
    const auto each = [&](DType dtype, const std::function<Number(const Numbers&)>& combine) {
      return reference::reduce(x.expected, is_reduced, options.keepdims, dtype, combine);
    };
    const auto extreme = [&](Number sign) {
      return each(x.expected.dtype, [&](const Numbers& values) {
        Number best = values.at(0);
        for (const Number value : values) best = std::isnan(value) || sign * value > sign * best ? value : best;
        return best;
      });
    };
    const DType real = is_float(x.expected.dtype) ? x.expected.dtype : DType::float64;
    const bool is_moderate =
        std::ranges::none_of(x.expected.values, [](Number v) { return std::isfinite(v) && std::abs(v) > 1e15; });
    const std::int64_t choice = below(7);
    note("reduction " + std::to_string(choice) + " over", axes);
    if (choice == 0 && !is_empty) return {x.lazy.min(axes, options), extreme(-1)};
    if (choice == 1 && !is_empty) return {x.lazy.max(axes, options), extreme(1)};
    if (choice == 2 || !is_moderate)
      return {x.lazy.all(axes, options),
              each(DType::boolean, [](const Numbers& v) { return std::ranges::count(v, 0) == 0; })};
    if (choice == 3)
      return {x.lazy.var(axes, options), each(real, [&](const Numbers& v) { return variance(v, options.ddof); }), 200};
    if (choice == 4)
      return {x.lazy.mean(axes, options), each(real, [](const Numbers& v) { return exact_total(v) / v.size(); }), 2};
    return {x.lazy.sum(axes, options), each(is_float(x.expected.dtype) ? real : DType::int64, exact_total), 1};
  }

  /// A sum that is exact however much cancels. The parts of the values in each range of exponents are summed
  /// separately, without rounding.
  static Number exact_total(Numbers values) {
    if (!std::isfinite(total(values))) return total(values);
    Number sum = 0;
    for (int exponent = 40; exponent > -1100 && std::ranges::count(values, 0) != std::ssize(values); exponent -= 30) {
      Number part = 0;
      for (Number& value : values) {
        const Number high = std::ldexp(std::trunc(std::ldexp(value, -exponent)), exponent);
        part += high;
        value -= high;
      }
      sum += part;
    }
    return sum;
  }

  Expression sliced(const Expression& x) {
    std::vector<wa::Slice> slices;
    std::vector<std::vector<std::int64_t>> taken;  // For each axis of x, the indices that are taken.
    std::vector<std::int64_t> follows;             // For each axis of x, the result's axis, or -1.
    Shape shape;
    for (const std::int64_t length : x.expected.shape) {
      if (below(8) == 0 && x.expected.shape.size() < 5) {
        slices.push_back(wa::Slice::newaxis());
        shape.push_back(1);
      }
      if (length > 0 && below(6) == 0) {
        taken.push_back({below(length)});
        slices.emplace_back(taken.back()[0] - below(2) * length);
        follows.push_back(-1);
        continue;
      }
      const std::int64_t step = (below(3) == 0 ? -1 : 1) * (below(2) == 0 ? 1 : 1 + below(length / 2 + 2));
      const auto bound = [&] {
        return below(3) == 0 ? std::optional{below(2 * length + 5) - length - 2} : std::nullopt;
      };
      const std::optional<std::int64_t> start = bound(), stop = bound();
      note("slice", {start.value_or(9999), stop.value_or(9999), step});
      slices.emplace_back(start, stop, step);
      std::vector<std::int64_t>& indices = taken.emplace_back();
      const auto is_before = [&](std::int64_t i, std::int64_t edge) {
        return step * i < step * (edge < 0 ? edge + length : edge);
      };
      for (std::int64_t k = 0, inside = 0; k < length; ++k) {
        const std::int64_t i = step > 0 ? k : length - 1 - k;
        if ((!start || !is_before(i, *start)) && (!stop || is_before(i, *stop)) && inside++ % step == 0)
          indices.push_back(i);
      }
      follows.push_back(std::ssize(shape));
      shape.push_back(std::ssize(indices));
    }
    return {x.lazy.slice(slices), reference::tabulate(x.expected.dtype, shape, [&](const Shape& index) {
              Shape from;
              for (std::size_t axis = 0; axis < taken.size(); ++axis)
                from.push_back(taken[axis][follows[axis] < 0 ? 0 : index[follows[axis]]]);
              return x.expected.at(from);
            })};
  }

  Expression transposed(const Expression& x) {
    Shape axes = x.expected.shape, shape;
    std::iota(axes.begin(), axes.end(), 0);
    std::shuffle(axes.begin(), axes.end(), random_);
    note("transpose", axes);
    for (const std::int64_t axis : axes) shape.push_back(x.expected.shape[axis]);
    return {x.lazy.transpose(axes), reference::tabulate(x.expected.dtype, shape, [&](const Shape& index) {
              Shape from = index;
              for (std::size_t axis = 0; axis < axes.size(); ++axis) from[axes[axis]] = index[axis];
              return x.expected.at(from);
            })};
  }

  const weft::Client& client_;
  std::mt19937_64 random_;
  std::string log_;
  std::vector<Expression> pool_;
};

}  // namespace

void check_random_expressions(const weft::Client& client, unsigned seed) { ExpressionGenerator{client, seed}.run(); }
