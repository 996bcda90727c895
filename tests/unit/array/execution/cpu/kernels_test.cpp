// Tests the CPU kernels with each instruction set that this processor has.

#include <hwy/targets.h>

#include <limits>
#include <numeric>
#include <random>
#include <set>

#include "array/execution/cpu/dispatch.hpp"
#include "array/execution/cpu/kernels.hpp"
#include "array/math/philox.hpp"
#include "tests/support/catch.hpp"

using namespace weft::detail::arrays;

namespace {

template <class Check>
void on_each_target(Check check) {
  const InstructionSet best = active_instruction_set();
  for (const InstructionSet instruction_set :
       std::set{InstructionSet::baseline, std::min(best, InstructionSet::avx2), best}) {
    CAPTURE(instruction_set);
    active_instruction_set() = instruction_set;
    check();
  }
}

/// Numbers of every magnitude, and numbers around the edges of the functions' ranges and the zeros of sin and cos.
template <class T>
std::vector<T> arguments() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> all{0, Limits::infinity(), Limits::quiet_NaN(), Limits::max(), Limits::min(), Limits::denorm_min()};
  std::vector<double> edges{0.5, 1, 2, 85, 88.7, 89.4, 103.9, 700, 709.78, 710.47, 745.1, 39000, 1e18, 1e22};
  for (int iteration = 1; iteration < 30'000; iteration += 1 + iteration / 50)
    edges.push_back(iteration * 1.5707963267948966);
  for (const double edge : edges) {
    const auto x = static_cast<T>(edge);
    all.insert(all.end(), {std::nextafter(x, T{0}), x, std::nextafter(x, Limits::max())});
  }
  std::mt19937_64 random{1};
  std::uniform_real_distribution<T> unit;
  std::uniform_int_distribution<int> any_size{Limits::min_exponent - Limits::digits, Limits::max_exponent},
      usual{-12, 17};
  for (int i = 0; i < 2000; ++i)
    all.insert(all.end(),
               {unit(random), std::ldexp(unit(random), any_size(random)), std::ldexp(unit(random), usual(random))});
  for (std::size_t i = 0, count = all.size(); i < count; ++i) all.push_back(-all[i]);
  std::shuffle(all.begin(), all.end(), random);
  all.push_back(1);  // An odd count leaves a partial vector at the end.
  return all;
}

template <class T>
void check_function(Op op, long double (*exact)(long double)) {
  static const std::vector<T> x = arguments<T>();
  const DType dtype = sizeof(T) == 4 ? DType::float32 : DType::float64;
  const Kernel kernel = kernel_for({op, dtype, dtype});
  std::vector<T> out(x.size());
  kernel(x.data(), x.data(), x.data(), out.data(), x.size());

  long double worst = 0;
  T worst_argument = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const long double wanted = exact(x[i]);
    const auto rounded = static_cast<T>(wanted);
    const T unit = std::abs(rounded) - std::nextafter(std::abs(rounded), T{-1});
    T alone = 0;
    kernel(&x[i], &x[i], &x[i], &alone, 1);
    long double error = std::abs(out[i] - wanted) / unit;
    if (std::isnan(rounded))
      error = std::isnan(out[i]) ? 0 : INFINITY;
    else if (std::isnan(out[i]) || alone != out[i] || std::signbit(out[i]) != std::signbit(rounded))
      error = INFINITY;
    else if (out[i] == rounded || std::isinf(rounded))
      error = out[i] == rounded ? 0 : INFINITY;
    if (error > worst) std::tie(worst, worst_argument) = std::pair{error, x[i]};
  }
  CAPTURE(sizeof(T), worst_argument);
  CHECK(worst <= 5);
}

}  // namespace

TEST_CASE("the instruction set is the one that Highway's library would choose, and has code of its own") {
  const std::int64_t supported = hwy::SupportedTargets();
  const InstructionSet best = (supported & HWY_AVX3) != 0   ? InstructionSet::avx512
                              : (supported & HWY_AVX2) != 0 ? InstructionSet::avx2
                              : (supported & HWY_NEON) != 0 ? InstructionSet::neon
                                                            : InstructionSet::baseline;
  CHECK(active_instruction_set() == best);
  const bool has_vector_maths = vector_math_kernel_for({Op::exp, DType::float64, DType::float64}) != nullptr;
  CHECK(has_vector_maths == (best != InstructionSet::baseline));
}

TEST_CASE("maths functions are within 5 ULP for any argument, wherever it lies in a tile") {
  on_each_target([] {
#define CHECK_FUNCTION(name)                   \
  {                                            \
    INFO(#name);                               \
    check_function<float>(Op::name, name##l);  \
    check_function<double>(Op::name, name##l); \
  }
    WEFT_LIBRARY_OPS(CHECK_FUNCTION)
  });
}

TEST_CASE("Philox gives its published answers, and its vector forms give the same numbers") {
  CHECK(philox::bits(0, 0) == 0xff1dae59'6cd10df2);
  CHECK(philox::bits(~std::uint64_t{0}, ~0U) == 0x2c3f628b'ab4fd7ad);
  CHECK(philox::bits(0x85a308d3'243f6a88, 0x13198a2e) == 0xdd7ce038'f62a4c12);

  on_each_target([] {
    std::vector<std::int64_t> offsets;
    std::vector<double> expected;
    for (std::int64_t i = 0; i < 111; ++i) {
      offsets.push_back((i - 50) * i * 1'000'003);
      expected.push_back(philox::uniform(0xffff'fff0 + offsets.back(), 0xfedc'ba98));
    }
    std::vector<double> generated(offsets.size());
    generate_uniform(0xfedc'ba98, 0xffff'fff0, offsets.data(), generated.data(), generated.size());
    CHECK(generated == expected);
  });
}

TEST_CASE("a tile reduces as its elements do one by one, with NaN or an infinity anywhere") {
  on_each_target([] {
    for (const Reduction reduction : {Reduction::sum, Reduction::minimum, Reduction::maximum, Reduction::moments,
                                      Reduction::nan_sum, Reduction::nan_minimum, Reduction::nan_maximum,
                                      Reduction::nan_moments, Reduction::argmin, Reduction::argmax}) {
      for (const double special : {-3.0, 1e9, HUGE_VAL, -HUGE_VAL, std::nan("")}) {
        for (std::size_t place = 0; place < 70; ++place) {
          std::vector<double> x(70);
          for (std::size_t i = 0; i < x.size(); ++i) x[i] = i == place ? special : philox::uniform(i, 1);
          const std::int64_t offset = 0;
          std::vector<std::int64_t> positions(x.size());
          std::iota(positions.begin(), positions.end(), 0);
          const auto [vectorised, scalar] = with_reduction_state(reduction, [&]<class State>(State state) {
            State other;
            reduce_tile(reduction, {x.data(), x.size(), x.size(), 0, &offset, &state, 0, positions.data()});
            for (const std::int64_t i : positions) {
              if constexpr (is_arg_extreme<State>)
                other.add({static_cast<decltype(other.best.element)>(x[i]), i});
              else
                other.add(static_cast<typename State::Input>(x[i]));
            }
            return std::pair{static_cast<double>(state.value()), static_cast<double>(other.value())};
          });
          CAPTURE(reduction, special, place, vectorised, scalar);
          REQUIRE((vectorised == scalar || (std::isnan(vectorised) && std::isnan(scalar)) ||
                   std::abs(vectorised / scalar - 1) < 1e-14));
        }
      }
    }
  });
}
