// A parameter server. An actor holds the weights of a linear model. Each task fetches them, computes the gradient on
// its own shard of the data and pushes that back, again and again, without waiting for the other tasks.

#include <cmath>
#include <iostream>
#include <numeric>
#include <random>
#include <vector>

#include <weft/weft.hpp>

using Vector = std::vector<double>;

constexpr int features = 16;
constexpr int shards = 8;
constexpr int rows_per_shard = 256;
constexpr int steps_per_shard = 300;
constexpr double learning_rate = 0.05;  // Small enough for gradients of weights that are several updates old.

// A plain struct is a weft value, so this actor moves to another worker when its own drains, as at the end of a job.
struct ParameterServer {
  Vector weights;

  [[nodiscard]] Vector fetch() const { return weights; }

  // Calls run one at a time, so this needs no mutex.
  void push(const Vector& gradient) {
    for (int i = 0; i < features; ++i) weights[i] -= learning_rate * gradient[i];
  }
};
WEFT_TASK(ParameterServer::fetch);
WEFT_TASK(ParameterServer::push);

Vector random_vector(int seed) {
  std::mt19937 random(seed);
  Vector values(features);
  for (double& value : values) value = std::uniform_real_distribution{-2.0, 2.0}(random);
  return values;
}

double dot(const Vector& a, const Vector& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

// The weights that the training should find.
const Vector& true_weights() {
  static const Vector weights = random_vector(0);
  return weights;
}

struct Row {
  Vector inputs;
  double label = 0;
};

// This stands in for reading a file.
std::vector<Row> load_shard(int shard) {
  std::vector<Row> rows(rows_per_shard);
  for (int i = 0; i < rows_per_shard; ++i) {
    rows[i].inputs = random_vector(1 + shard * rows_per_shard + i);
    rows[i].label = dot(true_weights(), rows[i].inputs);
  }
  return rows;
}

// The gradient of half the mean squared error.
Vector gradient_at(const Vector& weights, const std::vector<Row>& rows) {
  Vector gradient(features);
  for (const Row& row : rows) {
    const double error = dot(weights, row.inputs) - row.label;
    for (int i = 0; i < features; ++i) gradient[i] += error * row.inputs[i] / rows_per_shard;
  }
  return gradient;
}

void train(const weft::Actor<ParameterServer>& server, int shard) {
  const std::vector<Row> rows = load_shard(shard);
  std::vector<weft::Future<void>> pushes;
  for (int step = 0; step < steps_per_shard; ++step) {
    // A caller's calls run in order, so these weights include all of this task's pushes.
    const Vector weights = server.call(&ParameterServer::fetch).get();
    pushes.push_back(server.call(&ParameterServer::push, gradient_at(weights, rows)));
  }
  weft::get_client().gather(pushes);
}
WEFT_TASK(train);

int main(int argc, char** argv) {
  weft::Client client = weft::init(argc, argv);
  const weft::Actor<ParameterServer> server = client.actor<ParameterServer>(Vector(features));

  std::vector<weft::Future<void>> trainers(shards);
  for (int shard = 0; shard < shards; ++shard) trainers[shard] = client.submit(train, server, shard);
  client.gather(trainers);

  const Vector weights = server.call(&ParameterServer::fetch).get();
  double error = 0;
  for (int i = 0; i < features; ++i) error += std::abs(weights[i] - true_weights()[i]);
  std::cout << "After " << shards * steps_per_shard << " updates, the weights are off by " << error << " in all.\n";
  return error < 1e-3 ? 0 : 1;
}
