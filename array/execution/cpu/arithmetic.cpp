// The element-wise kernels. They are plain loops, which the compiler vectorises for each instruction set.

#include <algorithm>
#include <cstring>

#include "array/execution/cpu/dispatch.hpp"
#include "array/execution/cpu/kernels.hpp"

#define HWY_TARGET_INCLUDE "array/execution/cpu/arithmetic.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::arrays::HWY_NAMESPACE {

template <class T>
void fill(const void* x, const void*, const void*, void* out, std::size_t count) {
  T value;
  std::memcpy(&value, x, sizeof value);
  for (std::size_t i = 0; i < count; ++i) static_cast<T*>(out)[i] = value;
}

template <class To, class From>
void cast(const void* x, const void*, const void*, void* __restrict out, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) static_cast<To*>(out)[i] = converted<To>(static_cast<const From*>(x)[i]);
}

template <class T>
void choose(const void* x, const void* y, const void* z, void* __restrict out, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    const T yes = static_cast<const T*>(y)[i];
    const T no = static_cast<const T*>(z)[i];
    static_cast<T*>(out)[i] = static_cast<const BoolByte*>(x)[i] != 0 ? yes : no;
  }
}

template <Op op, class T>
void calculate(const void* x, const void* y, const void*, void* __restrict out, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i)
    static_cast<ResultOf<op, T>*>(out)[i] = apply<op>(static_cast<const T*>(x)[i], static_cast<const T*>(y)[i]);
}

Kernel find_kernel(const Step& step) {
  return with_type(step.type, [&]<class T>(T) {
    Kernel kernel = step.op == Op::where ? choose<T> : fill<T>;
    if (step.op == Op::cast) kernel = with_type(step.result, []<class To>(To) -> Kernel { return cast<To, T>; });
    with_op(step.op, [&]<Op op>(OpTag<op>) {
      if constexpr (accepts_type<op, T>) kernel = calculate<op, T>;
    });
    return kernel;
  });
}

}  // namespace weft::detail::arrays::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::arrays {

Kernel kernel_for(const Step& step) {
  const Kernel vector = vector_math_kernel_for(step);
  return vector != nullptr ? vector : WEFT_DISPATCH(find_kernel)(step);
}

}  // namespace weft::detail::arrays
#endif
