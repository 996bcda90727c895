#pragma once

#include <cmath>

#include <weft/array.hpp>

#include "array/base/array_access.hpp"
#include "tests/e2e/array/reference.hpp"
#include "tests/e2e/support/e2e.hpp"

using namespace weft::array;

template <class T>
Array row(std::initializer_list<T> values, std::int64_t chunk = 2) {
  return from_array(Block{values, {values.size()}}, {chunk});
}

/// Computes `x`, and describes how it differs from the expected type and values. Empty if it does not.
template <class T>
std::string mismatch(const weft::Client& client, const Array& x, std::initializer_list<T> expected, double ulps = 0) {
  reference::Array actual = reference::from_block(x.compute(client));
  actual.shape = {actual.values.size()};
  return reference::difference(actual, {dtype_of<T>, {expected.size()}, {expected.begin(), expected.end()}}, ulps);
}

inline bool is_on_gpu(const Block& block) {
  return weft::detail::arrays::ArrayAccess::device_elements(block) != nullptr;
}

/// Describes how `x` computed on a GPU differs from `x` computed on a CPU. Empty if it does not.
inline std::string gpu_mismatch(const weft::Client& client, const Array& x, double ulps) {
  return reference::difference(reference::from_block(x.compute(client.with({.gpus = 1}))),
                               reference::from_block(x.compute(client.with({.gpus = 0}))), ulps);
}

inline const std::string no_mismatch;
inline constexpr double inf = HUGE_VAL;
inline const double not_a_number = std::nan("");
