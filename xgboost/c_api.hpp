#pragma once

#include <fmt/core.h>
#include <xgboost/c_api.h>

#include <memory>
#include <span>
#include <string>

#include <weft/array.hpp>

/// Wraps XGBoost's C API with owning handles and exceptions.
namespace weft::detail::boosting {

using array::Block;

/// XGBoost lost its connection to another member or to the tracker.
struct CommunicationError : Error {
  using Error::Error;
};

/// Throws XGBoost's last error unless `status` is 0.
void check(int status);

/// Owns a DMatrix, a booster or a tracker.
using Handle = std::unique_ptr<void, int (*)(void*)>;

/// The rows of one dataset, in float32 blocks. The three lists have matching blocks, except that `weights` may be
/// empty.
struct Rows {
  std::span<const Block> features{}, labels{}, weights{};
};

[[nodiscard]] Handle dense_matrix(const Block& features, int threads);
/// A DMatrix with the feature values themselves, which tree methods other than "hist" need.
[[nodiscard]] Handle raw_matrix(const Rows& rows, int threads);
/// A QuantileDMatrix, which keeps only a bin for each value. It uses the bins of `reference` unless that is null.
[[nodiscard]] Handle quantile_matrix(const Rows& rows, int threads, int bins, void* reference);

[[nodiscard]] Handle new_booster(std::span<void* const> matrices = {});
/// Loads a model. The booster predicts on one CPU thread.
[[nodiscard]] Handle booster_from(const std::string& bytes);
/// Serializes a model. `format` is "json" or "ubj".
[[nodiscard]] std::string bytes_of(const Handle& booster, const char* format = "ubj");

}  // namespace weft::detail::boosting
