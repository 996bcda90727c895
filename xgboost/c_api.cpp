#include "xgboost/c_api.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <exception>

namespace weft::detail::boosting {
namespace {

// Describes the block in NumPy's __array_interface__, which is how XGBoost takes memory.
std::string interface_of(const Block& block) {
  std::string shape;
  for (const std::int64_t length : block.shape()) shape += fmt::format("{}{}", shape.empty() ? "" : ",", length);
  return fmt::format(R"({{"data":[{},true],"shape":[{}],"typestr":"{}f4","version":3}})",
                     reinterpret_cast<std::uintptr_t>(block.values<float>().data()), shape,
                     std::endian::native == std::endian::little ? '<' : '>');
}

Block stacked(std::span<const Block> blocks) {
  if (blocks.size() == 1) return blocks.front();
  array::Shape shape = blocks.front().shape();
  for (const Block& block : blocks.subspan(1)) shape[0] += block.shape()[0];
  Block whole{array::DType::float32, shape};
  float* next = whole.data<float>();
  for (const Block& block : blocks) next = std::ranges::copy(block.values<float>(), next).out;
  return whole;
}

void set_field(void* matrix, const char* name, const Block& values) {
  check(XGDMatrixSetInfoFromInterface(matrix, name, interface_of(values).c_str()));
}

/// The callbacks through which XGBoost iterates over the blocks, one at a time and as often as it needs.
struct BlockIterator {
  const Rows& rows;
  void* proxy;
  std::size_t position = 0;
  std::exception_ptr error{};

  static void reset(void* self) { static_cast<BlockIterator*>(self)->position = 0; }
  static int next(void* self) {
    BlockIterator& iterator = *static_cast<BlockIterator*>(self);
    if (iterator.error || iterator.position == iterator.rows.features.size()) return 0;
    try {
      check(
          XGProxyDMatrixSetDataDense(iterator.proxy, interface_of(iterator.rows.features[iterator.position]).c_str()));
      set_field(iterator.proxy, "label", iterator.rows.labels[iterator.position]);
      if (!iterator.rows.weights.empty()) set_field(iterator.proxy, "weight", iterator.rows.weights[iterator.position]);
    } catch (...) {
      iterator.error = std::current_exception();
      return 0;
    }
    ++iterator.position;
    return 1;
  }
};

}  // namespace

void check(int status) {
  if (status == 0) return;
  std::string_view text = XGBGetLastError();
  text = text.substr(0, text.find("\nStack trace:"));
  const bool is_communication = text.find("/collective/") != std::string_view::npos;
  // The message starts with the time and a place in XGBoost's source, which are removed.
  if (const std::size_t end = text.find(": "); text.starts_with('[') && end < text.find('\n'))
    text.remove_prefix(end + 2);
  const std::string message = fmt::format("XGBoost says: {}", text.substr(0, text.find_last_not_of(" \n") + 1));
  if (is_communication) throw CommunicationError{message};
  throw Error{message};
}

Handle dense_matrix(const Block& features, int threads) {
  void* matrix = nullptr;
  const std::string settings = fmt::format(R"({{"missing":NaN,"nthread":{}}})", threads);
  check(XGDMatrixCreateFromDense(interface_of(features).c_str(), settings.c_str(), &matrix));
  return {matrix, XGDMatrixFree};
}

Handle raw_matrix(const Rows& rows, int threads) {
  Handle matrix = dense_matrix(stacked(rows.features), threads);
  set_field(matrix.get(), "label", stacked(rows.labels));
  if (!rows.weights.empty()) set_field(matrix.get(), "weight", stacked(rows.weights));
  return matrix;
}

Handle quantile_matrix(const Rows& rows, int threads, int bins, void* reference) {
  void* made = nullptr;
  check(XGProxyDMatrixCreate(&made));
  const Handle proxy{std::exchange(made, nullptr), XGDMatrixFree};
  BlockIterator iterator{rows, proxy.get()};
  const std::string settings = fmt::format(R"({{"missing":NaN,"nthread":{},"max_bin":{}}})", threads, bins);
  const int status = XGQuantileDMatrixCreateFromCallback(&iterator, proxy.get(), reference, BlockIterator::reset,
                                                         BlockIterator::next, settings.c_str(), &made);
  Handle matrix{made, XGDMatrixFree};
  if (iterator.error) std::rethrow_exception(iterator.error);
  check(status);
  return matrix;
}

Handle new_booster(std::span<void* const> matrices) {
  void* booster = nullptr;
  check(XGBoosterCreate(matrices.data(), matrices.size(), &booster));
  return {booster, XGBoosterFree};
}

Handle booster_from(const std::string& bytes) {
  Handle booster = new_booster();
  check(XGBoosterSetParam(booster.get(), "nthread", "1"));
  check(XGBoosterLoadModelFromBuffer(booster.get(), bytes.data(), bytes.size()));
  return booster;
}

std::string bytes_of(const Handle& booster, const char* format) {
  bst_ulong size = 0;
  const char* bytes = nullptr;
  check(XGBoosterSaveModelToBuffer(booster.get(), fmt::format(R"({{"format":"{}"}})", format).c_str(), &size, &bytes));
  return {bytes, size};
}

}  // namespace weft::detail::boosting
