#include <fmt/core.h>

#include <array>

#include <weft/error.hpp>

#include "array/api/promotion.hpp"
#include "array/graph/node.hpp"
#include "array/metadata/inherit.hpp"

namespace weft::array {

using detail::arrays::ArrayAccess;
using detail::arrays::AxisChunks;
using detail::arrays::Constant;
using detail::arrays::converted;
using detail::arrays::element_count;
using detail::arrays::Elementwise;
using detail::arrays::format_shape;
using detail::arrays::Grid;
using detail::arrays::inherit_cast;
using detail::arrays::inherit_elementwise;
using detail::arrays::largest_chunk;
using detail::arrays::make_array;
using detail::arrays::name_of;
using detail::arrays::negative_power_message;
using detail::arrays::Node;
using detail::arrays::NodePtr;
using detail::arrays::Op;
using detail::arrays::promoted;
using detail::arrays::split_oversized_chunks;
using detail::arrays::with_type;

namespace {

constexpr DType boolean = DType::boolean;
constexpr DType int32 = DType::int32;
constexpr DType int64 = DType::int64;
constexpr DType float32 = DType::float32;
constexpr DType float64 = DType::float64;

/// The longest chunk that counts as a short end.
constexpr std::int64_t max_short_length = 8;

/// Whether the bounds of `from`, moved by `shift`, are bounds of `to`. Those that land where `to` may have lost a short
/// end need not be, but at least one must.
bool has_shifted_bounds(const AxisChunks& from, const AxisChunks& to, std::int64_t shift) {
  const std::int64_t length = to.start(to.count());
  bool is_any_shared = false;
  for (std::int64_t chunk = 1; chunk < from.count(); ++chunk) {
    const std::int64_t bound = from.start(chunk) + shift;
    if (bound > 0 && bound < length && to.part_at(bound).first == bound)
      is_any_shared = true;
    else if (bound > max_short_length && bound < length - max_short_length)
      return false;
  }
  return is_any_shared;
}

/// Whether two axes have several chunks, at bounds that differ by one small shift, as the slices of a stencil do.
bool are_shifted(const AxisChunks& a, const AxisChunks& b) {
  if (a == b || a.is_provisional() || b.is_provisional()) return false;
  for (std::int64_t shift = -2 * max_short_length; shift <= 2 * max_short_length; ++shift) {
    if (shift != 0 && has_shifted_bounds(a, b, shift) && has_shifted_bounds(b, a, -shift)) return true;
  }
  return false;
}

/// Joins a very short chunk at either end to its neighbour. Shifted slices leave such chunks, and a loop that keeps
/// them would gain one with each step.
AxisChunks without_short_ends(const AxisChunks& chunks) {
  const auto is_short = [&](std::int64_t end, std::int64_t neighbour) {
    return chunks.length(end) <= std::min(max_short_length, chunks.length(neighbour) / 8);
  };
  const std::int64_t last = chunks.count() - 1;
  if (last == 0 || (!is_short(0, 1) && !is_short(last, last - 1))) return chunks;
  std::vector<std::int64_t> bounds;
  for (std::int64_t chunk = 0; chunk <= chunks.count(); ++chunk) {
    const bool is_dropped = (chunk == 1 && is_short(0, 1)) || (chunk == last && is_short(last, last - 1));
    if (!is_dropped) bounds.push_back(chunks.start(chunk));
  }
  return AxisChunks{std::move(bounds)};
}

/// Whether an axis of the result takes the chunks `own` of `input`, in place of the chunks `held` of `holder`.
bool replaces(const AxisChunks& own, const Node& input, const AxisChunks& held, const Node& holder, bool is_shifted) {
  // In `x - climatology.take(months, 0)`, the chunks of `x` suit its files, and the others suit nothing.
  if (held.is_provisional() && !own.is_provisional() && element_count(input.shape) >= element_count(holder.shape))
    return true;
  if (own.is_provisional() && !held.is_provisional() && element_count(holder.shape) >= element_count(input.shape))
    return false;
  // A task can read across chunks, so splitting at the bounds of every input, as Dask does, would only add tiny chunks.
  if (own.count() != held.count()) return own.count() > held.count();
  // A loop that always took the chunks of one shifted slice would move all elements into the last chunk.
  const std::int64_t mean = held.start(held.count()) / held.count();
  return is_shifted && own.longest() < held.longest() && held.longest() > mean + mean / 2 + 1;
}

/// The chunks of the result of an element-wise operation. Throws Error if the inputs' shapes do not broadcast.
Grid broadcast(const std::vector<NodePtr>& inputs) {
  std::size_t axes = 0;
  for (const NodePtr& input : inputs) axes = std::max(axes, input->shape.size());
  Grid grid(axes, AxisChunks::whole(1));
  std::vector<const Node*> axis_owners(axes);
  double largest = 0;
  for (const NodePtr& input : inputs) {
    largest = std::max(largest, largest_chunk(input->grid));
    for (std::size_t own = 0, axis = axes - input->shape.size(); axis < axes; ++own, ++axis) {
      const std::int64_t length = input->shape[own];
      if (length == 1) continue;
      if (const std::int64_t other = grid[axis].start(grid[axis].count());
          axis_owners[axis] != nullptr && other != length) {
        throw Error{
            fmt::format("the shapes {} and {} do not broadcast: counted from the last axis, lengths must be equal "
                        "or 1, and {} meets {}. Slice, transpose or add an axis to line them up.",
                        format_shape(axis_owners[axis]->shape), format_shape(input->shape), other, length)};
      }
      AxisChunks chunks = input->grid[own];
      if (axis_owners[axis] != nullptr) {
        const bool is_shifted = are_shifted(chunks, grid[axis]);
        if (is_shifted) {
          chunks = without_short_ends(chunks);
          grid[axis] = without_short_ends(grid[axis]);
        }
        if (!replaces(chunks, *input, grid[axis], *axis_owners[axis], is_shifted)) continue;
      }
      grid[axis] = std::move(chunks);
      axis_owners[axis] = input.get();
    }
  }
  // Without splitting, a column times a row, each of one modest chunk, would give one enormous chunk.
  return split_oversized_chunks(std::move(grid), largest);
}

Array elementwise(Op op, DType result, std::initializer_list<Array> operands) {
  std::vector<NodePtr> inputs;
  for (const Array& operand : operands) inputs.push_back(ArrayAccess::node(operand));
  Grid grid = broadcast(inputs);
  return inherit_elementwise(make_array(Elementwise{op}, result, std::move(grid), std::move(inputs)), operands);
}

bool is_float(DType dtype) { return dtype >= float32; }

/// Orders NumPy's kinds: boolean, integer, float.
int kind_of(DType dtype) { return is_float(dtype) ? 2 : dtype == boolean ? 0 : 1; }

DType type_of(const Operand& x) { return ArrayAccess::array(x).dtype(); }

/// NumPy 2's type promotion, in which a plain number does not widen an array of the same kind.
DType common_type(const Operand& x, const Operand& y) {
  if (ArrayAccess::is_number(x) != ArrayAccess::is_number(y)) {
    const DType number = type_of(ArrayAccess::is_number(x) ? x : y);
    const DType array = type_of(ArrayAccess::is_number(x) ? y : x);
    return kind_of(number) <= kind_of(array) ? array : number;
  }
  return promoted(type_of(x), type_of(y));
}

// The result types of float functions and of arithmetic. For booleans NumPy gives float16 and int8, and weft gives the
// nearest types that it has.
DType real_type(DType dtype) { return is_float(dtype) ? dtype : dtype == boolean ? float32 : float64; }
DType number_type(DType dtype) { return std::max(dtype, int32); }

/// The operand's value if the operand is a plain number, and nothing if it is an array.
std::optional<double> scalar_value(const Operand& x) {
  if (!ArrayAccess::is_number(x)) return std::nullopt;
  return with_type(type_of(x), [&](auto value) {
    std::memcpy(&value, &ArrayAccess::node(ArrayAccess::array(x))->as<Constant>()->bytes, sizeof value);
    return static_cast<double>(value);
  });
}

bool overflows(const Operand& x, DType dtype) {
  const double number = scalar_value(x).value_or(0);
  return dtype == int32 && (number < -0x1p31 || number >= 0x1p31);
}

Array converted_operand(const Operand& x, DType dtype) {
  if (overflows(x, dtype)) {
    throw Error{fmt::format("the number {} does not fit an int32 array's type. Convert the array with astype first.",
                            scalar_value(x).value_or(0))};
  }
  return ArrayAccess::array(x).astype(dtype);
}

Array binary(Op op, DType dtype, const Operand& x, const Operand& y) {
  return elementwise(op, dtype, {converted_operand(x, dtype), converted_operand(y, dtype)});
}

Array compare(Op op, const Operand& x, const Operand& y, bool is_swapped = false) {
  DType dtype = common_type(x, y);
  if (overflows(x, dtype) || overflows(y, dtype)) dtype = int64;
  const std::array operands{converted_operand(x, dtype), converted_operand(y, dtype)};
  std::vector inputs{ArrayAccess::node(operands[0]), ArrayAccess::node(operands[1])};
  Grid grid = broadcast(inputs);
  if (is_swapped) std::swap(inputs[0], inputs[1]);
  return inherit_elementwise(make_array(Elementwise{op}, boolean, std::move(grid), std::move(inputs)), operands);
}

Array float_operation(Op op, const Array& x) {
  return elementwise(op, real_type(x.dtype()), {x.astype(real_type(x.dtype()))});
}

Array rounded(Op op, const Array& x) { return is_float(x.dtype()) ? float_operation(op, x) : x; }

DType unless_boolean(DType dtype, const char* what, const char* instead) {
  if (dtype != boolean) return dtype;
  throw Error{fmt::format("{} is not defined for booleans. Use {}, or convert them with astype.", what, instead)};
}

DType unless_float(DType dtype, const char* what, const char* instead) {
  if (!is_float(dtype)) return dtype;
  throw Error{fmt::format("{} is not defined for {}. Use {}, or put comparisons in parentheses.", what, name_of(dtype),
                          instead)};
}

Array arithmetic(Op op, Op for_booleans, const Operand& x, const Operand& y) {
  const DType dtype = common_type(x, y);
  return binary(dtype == boolean ? for_booleans : op, dtype, x, y);
}

}  // namespace

Array Array::astype(DType to) const {
  if (to == dtype()) return *this;
  const auto* constant = node_->as<Constant>();
  if (constant == nullptr) return inherit_cast(elementwise(Op::cast, to, {*this}), *this);
  Constant folded{};
  with_type(dtype(), [&](auto from) {
    std::memcpy(&from, &constant->bytes, sizeof from);
    with_type(to, [&](auto value) {
      value = converted<decltype(value)>(from);
      std::memcpy(&folded.bytes, &value, sizeof value);
    });
  });
  return inherit_cast(make_array(folded, to, node_->grid), *this);
}

Array operator-(const Array& x) { return elementwise(Op::negative, unless_boolean(x.dtype(), "-", "!"), {x}); }
Array operator~(const Array& x) { return unless_float(x.dtype(), "~", "!") == boolean ? x ^ true : x ^ -1; }
Array operator!(const Array& x) { return logical_not(x); }
Array logical_not(const Array& x) { return ~x.astype(boolean); }
Array abs(const Array& x) { return x.dtype() == boolean ? x : elementwise(Op::abs, x.dtype(), {x}); }
Array sign(const Array& x) { return elementwise(Op::sign, unless_boolean(x.dtype(), "sign", "the array itself"), {x}); }
Array square(const Array& x) {
  const Array number = x.astype(number_type(x.dtype()));
  return number * number;
}

Array floor(const Array& x) { return rounded(Op::floor, x); }
Array ceil(const Array& x) { return rounded(Op::ceil, x); }
Array trunc(const Array& x) { return rounded(Op::trunc, x); }
Array rint(const Array& x) { return float_operation(Op::rint, x); }
Array sqrt(const Array& x) { return float_operation(Op::sqrt, x); }
Array cbrt(const Array& x) { return float_operation(Op::cbrt, x); }
Array exp(const Array& x) { return float_operation(Op::exp, x); }
Array exp2(const Array& x) { return float_operation(Op::exp2, x); }
Array expm1(const Array& x) { return float_operation(Op::expm1, x); }
Array log(const Array& x) { return float_operation(Op::log, x); }
Array log2(const Array& x) { return float_operation(Op::log2, x); }
Array log10(const Array& x) { return float_operation(Op::log10, x); }
Array log1p(const Array& x) { return float_operation(Op::log1p, x); }
Array sin(const Array& x) { return float_operation(Op::sin, x); }
Array cos(const Array& x) { return float_operation(Op::cos, x); }
Array tan(const Array& x) { return float_operation(Op::tan, x); }
Array arcsin(const Array& x) { return float_operation(Op::asin, x); }
Array arccos(const Array& x) { return float_operation(Op::acos, x); }
Array arctan(const Array& x) { return float_operation(Op::atan, x); }
Array sinh(const Array& x) { return float_operation(Op::sinh, x); }
Array cosh(const Array& x) { return float_operation(Op::cosh, x); }
Array tanh(const Array& x) { return float_operation(Op::tanh, x); }
Array arcsinh(const Array& x) { return float_operation(Op::asinh, x); }
Array arccosh(const Array& x) { return float_operation(Op::acosh, x); }
Array arctanh(const Array& x) { return float_operation(Op::atanh, x); }

Array isnan(const Array& x) { return compare(Op::not_equal, x, x); }
Array isinf(const Array& x) { return abs(x) == HUGE_VAL; }
Array isfinite(const Array& x) { return abs(x) < HUGE_VAL; }

Array operator+(const Operand& x, const Operand& y) { return arithmetic(Op::add, Op::bit_or, x, y); }
Array operator*(const Operand& x, const Operand& y) { return arithmetic(Op::multiply, Op::bit_and, x, y); }
Array minimum(const Operand& x, const Operand& y) { return arithmetic(Op::minimum, Op::bit_and, x, y); }
Array maximum(const Operand& x, const Operand& y) { return arithmetic(Op::maximum, Op::bit_or, x, y); }
Array operator-(const Operand& x, const Operand& y) {
  return binary(Op::subtract, unless_boolean(common_type(x, y), "-", "^"), x, y);
}
Array operator/(const Operand& x, const Operand& y) {
  return binary(Op::divide, common_type(x, y) == float32 ? float32 : float64, x, y);
}
Array operator%(const Operand& x, const Operand& y) {
  return binary(Op::remainder, number_type(common_type(x, y)), x, y);
}
Array floor_divide(const Operand& x, const Operand& y) {
  return binary(Op::floor_divide, number_type(common_type(x, y)), x, y);
}
Array arctan2(const Operand& x, const Operand& y) { return binary(Op::atan2, real_type(common_type(x, y)), x, y); }
Array hypot(const Operand& x, const Operand& y) { return binary(Op::hypot, real_type(common_type(x, y)), x, y); }

Array power(const Operand& x, const Operand& y) {
  const DType dtype = number_type(common_type(x, y));
  const std::optional<double> exponent = scalar_value(y);
  if (exponent == 2) return square(converted_operand(x, dtype));
  if (exponent == 0.5) return sqrt(converted_operand(x, dtype));
  if (!is_float(dtype) && exponent.value_or(0) < 0) throw Error{negative_power_message};
  return binary(Op::power, dtype, x, y);
}

Array operator&(const Operand& x, const Operand& y) {
  return binary(Op::bit_and, unless_float(common_type(x, y), "&", "logical_and"), x, y);
}
Array operator|(const Operand& x, const Operand& y) {
  return binary(Op::bit_or, unless_float(common_type(x, y), "|", "logical_or"), x, y);
}
Array operator^(const Operand& x, const Operand& y) {
  return binary(Op::bit_xor, unless_float(common_type(x, y), "^", "power or logical_xor"), x, y);
}
Array logical_and(const Operand& x, const Operand& y) { return binary(Op::bit_and, boolean, x, y); }
Array logical_or(const Operand& x, const Operand& y) { return binary(Op::bit_or, boolean, x, y); }
Array logical_xor(const Operand& x, const Operand& y) { return binary(Op::bit_xor, boolean, x, y); }

Array operator==(const Operand& x, const Operand& y) { return compare(Op::equal, x, y); }
Array operator!=(const Operand& x, const Operand& y) { return compare(Op::not_equal, x, y); }
Array operator<(const Operand& x, const Operand& y) { return compare(Op::less, x, y); }
Array operator<=(const Operand& x, const Operand& y) { return compare(Op::less_equal, x, y); }
Array operator>(const Operand& x, const Operand& y) { return compare(Op::less, x, y, true); }
Array operator>=(const Operand& x, const Operand& y) { return compare(Op::less_equal, x, y, true); }

Array where(const Operand& condition, const Operand& x, const Operand& y) {
  const DType dtype = common_type(x, y);
  return elementwise(Op::where, dtype,
                     {converted_operand(condition, boolean), converted_operand(x, dtype), converted_operand(y, dtype)});
}

Array clip(const Array& x, const Operand& low, const Operand& high) {
  // No element passes a bound beyond the range of its type, so the end of that range does as well.
  const auto reachable = [](const Array& values, const Operand& bound, std::int32_t end) {
    const bool is_beyond = overflows(bound, common_type(values, bound)) && (scalar_value(bound) < 0) == (end < 0);
    return is_beyond ? Operand{end} : bound;
  };
  const Operand lowest = reachable(x, low, std::numeric_limits<std::int32_t>::min());
  const bool needs_wider_type = overflows(lowest, common_type(x, lowest));
  const Array raised = maximum(needs_wider_type ? x.astype(common_type(x, high)) : x, lowest);
  return minimum(raised, reachable(raised, high, std::numeric_limits<std::int32_t>::max()));
}

}  // namespace weft::array
