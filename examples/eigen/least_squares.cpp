// Fits a linear model to data in shards, with Eigen. The shards stay on the workers, and only small matrices come back.

#include <Eigen/Cholesky>

#include <iostream>
#include <random>
#include <vector>

#include <weft/eigen.hpp>

// Plain structs need no code to be sent.
struct Shard {
  Eigen::MatrixXd features;
  Eigen::VectorXd targets;
};

struct NormalEquations {
  Eigen::MatrixXd left;
  Eigen::VectorXd right;
};

struct Model {
  Eigen::VectorXd weights;

  [[nodiscard]] double squared_error(const Shard& shard) const {
    return (shard.features * weights - shard.targets).squaredNorm();
  }
};
WEFT_TASK(Model::squared_error);

Shard make_shard(unsigned seed, const Eigen::VectorXd& true_weights) {
  std::mt19937 random{seed};
  std::normal_distribution<double> normal;
  Shard shard{Eigen::MatrixXd(10'000, true_weights.size()), {}};
  for (double& feature : shard.features.reshaped()) feature = normal(random);
  shard.targets = shard.features * true_weights;
  for (double& target : shard.targets) target += 0.1 * normal(random);
  return shard;
}
WEFT_TASK(make_shard);

NormalEquations summarise(const Shard& shard) {
  return {shard.features.transpose() * shard.features, shard.features.transpose() * shard.targets};
}
WEFT_TASK(summarise);

Model solve(const std::vector<NormalEquations>& parts) {
  NormalEquations sum = parts.front();
  for (std::size_t i = 1; i < parts.size(); ++i) {
    sum.left += parts[i].left;
    sum.right += parts[i].right;
  }
  return {sum.left.llt().solve(sum.right)};
}
WEFT_TASK(solve);

int main(int argc, char** argv) {
  const weft::Client client = weft::init(argc, argv);
  const Eigen::VectorXd true_weights = Eigen::VectorXd::LinSpaced(8, 1, 8);

  const auto shards = client.map(make_shard, {1U, 2U, 3U, 4U}, true_weights);
  const weft::Future<Model> model = client.submit(solve, client.map(summarise, shards));
  const double error = client.submit(&Model::squared_error, model, shards.front()).get();

  const Eigen::VectorXd weights = model.get().weights;
  std::cout << "Weights: " << weights.transpose() << "\nSquared error on the first shard: " << error << '\n';
  return weights.isApprox(true_weights, 0.01) ? 0 : 1;
}
