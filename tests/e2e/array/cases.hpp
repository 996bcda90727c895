#pragma once

#include <cmath>

#include <weft/array.hpp>

#include "array/inside.hpp"
#include "tests/e2e/array/plain.hpp"
#include "tests/e2e/support/e2e.hpp"

using namespace weft::array;

template <class T>
Array row(std::initializer_list<T> values, std::int64_t chunk = 2) {
  return from_array(Block{values, {values.size()}}, {chunk});
}

/// Empty if the array has that type and those values.
template <class T>
std::string mismatch(const weft::Client& client, const Array& x, std::initializer_list<T> expected, double ulps = 0) {
  plain::Array actual = plain::from_block(x.compute(client));
  actual.shape = {actual.values.size()};
  return plain::difference(actual, {dtype_of<T>, {expected.size()}, {expected.begin(), expected.end()}}, ulps);
}

inline bool is_from_card(const Block& block) { return weft::detail::arrays::Inside::card(block) != nullptr; }

/// Empty if a GPU gives the array the values that a processor does.
inline std::string card_against_host(const weft::Client& client, const Array& x, double ulps) {
  return plain::difference(plain::from_block(x.compute(client.with({.gpus = 1}))),
                           plain::from_block(x.compute(client.with({.gpus = 0}))), ulps);
}

inline const std::string nothing;
inline constexpr double inf = HUGE_VAL;
inline const double undefined = std::nan("");
