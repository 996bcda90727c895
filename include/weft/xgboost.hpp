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

struct Dataset {
  array::Array features{};                ///< Rows by columns. NaN is a missing value.
  array::Array labels{};                  ///< One for each row, or rows by targets.
  std::optional<array::Array> weights{};  ///< One for each row.
};

struct TrainOptions {
  int rounds = 10;
  std::optional<array::Array> weights{};  ///< One for each row.
  std::optional<Dataset> validation{};    ///< Measured after each round.
  /// Ends once the last metric has not improved on `validation` for so many rounds. The model ends at its best round.
  std::optional<int> early_stopping_rounds{};
  std::optional<int> nworkers{};  ///< How many train. By default all that have joined and can.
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

  /// A lazy float32 array, with one element for each row of `features`, or a row of them if the model has several
  /// outputs. The model is sent to the cluster now, once.
  [[nodiscard]] array::Array predict(const Client& client, const array::Array& features) const;

  [[nodiscard]] int rounds() const;
  /// Empty for a model that was loaded.
  [[nodiscard]] const History& history() const;

 private:
  struct State;
  friend Model train(const Client&, const array::Array&, const array::Array&, const std::vector<Parameter>&,
                     const TrainOptions&);
  Model(const std::string& bytes, History history);

  std::shared_ptr<const State> state_;
};

/// Trains on a gang of workers, each with an equal share of the rows, and on their GPUs if they have any. If a worker
/// is lost, it starts again. The tasks get the client's options. Throws Error at once for shapes that do not fit, and
/// TaskFailed with XGBoost's words for what that refuses.
///
///     const Model model = train(client, x, y, {{"objective", "binary:logistic"}, {"eta", 0.1}}, {.rounds = 100});
[[nodiscard]] WEFT_API Model train(const Client& client, const array::Array& features, const array::Array& labels,
                                   const std::vector<Parameter>& parameters = {}, const TrainOptions& options = {});

}  // namespace weft::xgboost
