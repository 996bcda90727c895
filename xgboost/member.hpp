#pragma once

#include <string>
#include <utility>
#include <vector>

#include <weft/xgboost.hpp>

/// The training task, which each member of the gang runs.
namespace weft::detail::boosting {

/// Where one dataset lies in a member's list of blocks: first its features, then its labels, then any weights.
struct DatasetLayout {
  std::string name{};
  std::vector<std::size_t> blocks{};  ///< For each rank, the number of feature blocks. Labels and weights have as many.
  bool has_weights = false;

  template <class A>
  void serialize(A& a) {
    a(name, blocks, has_weights);
  }
};

/// The argument that all members share.
struct TrainingSpec {
  std::vector<DatasetLayout> datasets{};  ///< The first dataset is trained on, and all are evaluated.
  std::vector<std::pair<std::string, std::string>> parameters{};
  int rounds = 0;
  int early_stopping_rounds = 0;  ///< 0 turns early stopping off.
  int log_every = 0;
  int threads = 1;
  int bins = 0;  ///< The number of quantile bins, or 0 if the tree method needs the values themselves.

  template <class A>
  void serialize(A& a) {
    a(datasets, parameters, rounds, early_stopping_rounds, log_every, threads, bins);
  }
};

/// The model in UBJSON, and the metrics of each round.
struct TrainingResult {
  std::string model{};
  xgboost::History history{};

  template <class A>
  void serialize(A& a) {
    a(model, history);
  }
};

/// Trains on one member's blocks. Only rank 0 returns the model.
TrainingResult train_member(const std::vector<array::Block>& blocks, const TrainingSpec& spec);

}  // namespace weft::detail::boosting
