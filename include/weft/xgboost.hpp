#pragma once

#include <concepts>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <weft/array.hpp>

/// Gradient-boosted trees on arrays, across workers. Link weft::xgboost.
namespace weft::xgboost {

/// One of XGBoost's own parameters, as in `{"max_depth", 6}`. Give `eval_metric` once for each metric.
struct WEFT_API Parameter {
  Parameter(std::string key, std::string text) : name{std::move(key)}, value{std::move(text)} {}
  Parameter(std::string key, double number);
  template <std::integral Number>
  Parameter(std::string key, Number number) : Parameter{std::move(key), std::to_string(number)} {}

  std::string name;
  std::string value;
};

/// Rows to train on or to validate with.
struct Dataset {
  array::Array features{};                ///< Rows by columns. NaN is a missing value.
  array::Array labels{};                  ///< One label for each row, or rows by targets.
  std::optional<array::Array> weights{};  ///< One weight for each row.
};

struct TrainOptions {
  int rounds = 10;
  std::optional<array::Array> weights{};  ///< One weight for each training row.
  std::optional<Dataset> validation{};    ///< Evaluated after each round.
  /// Ends the training once the last metric has not improved on `validation` for this many rounds. The model then ends
  /// at its best round.
  std::optional<int> early_stopping_rounds{};
  std::optional<int> nworkers{};  ///< How many workers train. By default all suitable workers that have joined.
  int log_every = 0;              ///< Prints the metrics to standard error every so many rounds.
};

/// For names such as "train-rmse" and "validation-rmse", the value after each round.
using History = std::map<std::string, std::vector<double>>;

/// A trained model. It never changes, copies are cheap, and any thread may use it.
class WEFT_API Model {
 public:
  /// Reads a model that XGBoost or `save` wrote as JSON or UBJSON. Throws Error if it is not one.
  [[nodiscard]] static Model load(const std::string& path);

  /// Writes JSON if the name ends in ".json", and UBJSON otherwise. The file is replaced in one step.
  void save(const std::string& path) const;

  /// Returns a lazy float32 array with one element for each row of `features`, or with a row of elements if the model
  /// has several outputs. The model is sent to the cluster once, during this call.
  [[nodiscard]] array::Array predict(const Client& client, const array::Array& features) const;

  [[nodiscard]] int rounds() const;
  /// The metrics of the training. Empty for a model that was loaded.
  [[nodiscard]] const History& history() const;

 private:
  struct State;
  friend Model train(const Client&, const array::Array&, const array::Array&, const std::vector<Parameter>&,
                     const TrainOptions&);
  Model(const std::string& bytes, History history);

  std::shared_ptr<const State> state_;
};

/// Trains on a gang of workers, each with an equal share of the rows, and on their GPUs if they have any. If a worker
/// is lost, the training starts again. The tasks get the client's options. Throws Error at once for shapes that do not
/// fit, and TaskFailed with XGBoost's message for anything that XGBoost refuses.
///
///     const Model model = train(client, x, y, {{"objective", "binary:logistic"}, {"eta", 0.1}}, {.rounds = 100});
[[nodiscard]] WEFT_API Model train(const Client& client, const array::Array& features, const array::Array& labels,
                                   const std::vector<Parameter>& parameters = {}, const TrainOptions& options = {});

}  // namespace weft::xgboost
