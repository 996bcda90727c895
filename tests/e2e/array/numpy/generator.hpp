#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <random>
#include <string>
#include <vector>

#include <weft/array.hpp>

/// Property tests against NumPy and xarray. weft computes chains of random operations, and check.py then repeats each
/// step in Python. A step starts from weft's results of the earlier steps, so rounding errors do not add up. weft
/// starts from their lazy arrays, and so fuses the whole chain anew.
namespace numpy {

namespace wa = weft::array;
using wa::DType;
using wa::Shape;

/// An array that both sides know.
struct Value {
  wa::Array lazy;
  wa::Block block;
  std::string name;  ///< Its variable in Python.
};

/// One operation on particular arguments. If one side refuses them, the other must too.
struct Step {
  std::string python;  ///< An expression, which may use `np`, the functions of check.py and the names of values.
  std::function<wa::Array()> weft;
  /// Floats may differ by `ulps` times the type's epsilon times the sum of the expected magnitude and `scale`. A scale
  /// allows for cancellation.
  double ulps = 0;
  double scale = 0;
};

/// Makes the random choices of one seed, and writes each step and its result for check.py.
class Generator {
 public:
  Generator(const weft::Client& client, unsigned seed, std::ostream& log);
  void run(int steps);

  [[nodiscard]] const weft::Client& client() const { return client_; }
  /// A number from 0 up to but not including `count`.
  std::int64_t below(std::int64_t count);
  bool one_in(std::int64_t count) { return below(count) == 0; }
  template <class List>
  const auto& one_of(const List& list) {
    return list[below(std::ssize(list))];
  }
  DType any_type() { return static_cast<DType>(below(5)); }
  Shape any_shape();
  Shape any_chunks(const Shape& shape);
  /// An axis of `x`, which is often negative, and now and then one that `x` lacks.
  std::int64_t any_axis(const Value& x);
  /// Some axes of `x` in any order, and now and then a list that is wrong.
  Shape any_axes(const Value& x);
  /// A new array of any type and chunks. Floats may include NaN and infinities.
  Value any_array(const Shape& shape);
  /// An earlier array or a new one, which nearly always broadcasts with `x`.
  Value any_operand_for(const Value& x);

 private:
  /// Computes and logs a step. Returns whether it gave an array, which is then in `result`.
  bool perform(const std::string& operation, const Step& step, Value& result);

  const weft::Client& client_;
  bool uses_gpus_;
  std::mt19937_64 random_;
  std::ostream& log_;
  std::vector<Value> pool_;
  int names_ = 0;
};

/// Chooses further arguments for an operation on `x`. The step is performed after the function has returned, so it must
/// capture by value.
using Operation = Step (*)(Generator& random, const Value& x);
/// Adds an operation, from a static initializer. It is chosen in proportion to its weight.
bool add_operation(const char* name, int weight, Operation operation) noexcept;

/// Runs the seeds from `first` on. Throws if NumPy disagrees, after printing the steps that led there.
void check_seeds(const weft::Client& client, unsigned first, unsigned count);
/// The value of the variable ARRAY_TEST_SEEDS, which asks for a longer search, or else `usual`.
[[nodiscard]] unsigned seed_count(unsigned usual);

/// Python's spelling of a tuple, a boolean and a type.
[[nodiscard]] std::string python(const std::vector<std::int64_t>& numbers);
[[nodiscard]] inline const char* python(bool flag) { return flag ? "True" : "False"; }
[[nodiscard]] const char* python(DType dtype);
/// The length of an axis, which may be negative. 1 if `x` lacks the axis.
[[nodiscard]] std::int64_t length_of(const Value& x, std::int64_t axis);
/// The largest magnitude among the finite elements.
[[nodiscard]] double magnitude(const Value& x);

}  // namespace numpy
