#include <cmath>
#include <csignal>
#include <filesystem>
#include <future>

#include <weft/xgboost.hpp>

#include "tests/e2e/by_hand/cluster.hpp"
#include "tests/e2e/support/captured_errors.hpp"
#include "tests/e2e/support/e2e.hpp"
#include "tests/support/python.hpp"

namespace {

namespace wa = weft::array;
namespace wx = weft::xgboost;
using e2e::CapturedErrors;
using e2e::Sandbox;
using wx::train;

const std::vector<wx::Parameter> classifier{{"objective", "binary:logistic"}, {"max_depth", 4}};

wa::Array column(const wa::Array& x, int index) { return x.slice({{}, index}); }

/// A dataset whose labelling rule differs between the two halves of the rows, so a model of one member's rows alone is
/// poor. Some values are missing, and the chunks match neither the members' rows nor each other.
wx::Dataset two_halves(long rows, std::uint64_t seed) {
  const wa::Array noise = wa::random({rows, 4}, {700, 3}, seed);
  const wa::Array place = (wa::arange(rows, {900}) / rows).slice({{}, wa::Slice::newaxis()});
  const wa::Array x = where(wa::arange(4) == 0, place, where(noise > 0.98, NAN, noise));
  return {x, (column(noise, 1) + 0.2 * column(noise, 0) > 0.6) ^ (column(x, 0) < 0.4)};
}

double accuracy(const weft::Client& client, const wx::Model& model, const wx::Dataset& data) {
  return ((model.predict(client, data.features) > 0.5) == data.labels).mean().compute(client).item<double>();
}

double largest_difference(const weft::Client& client, const wa::Array& a, const wa::Array& b) {
  return abs(a - b).max().astype(wa::DType::float64).compute(client).item<double>();
}

// This case exchanges arrays with Python as .npy files.
#if HAS_ARRAY_FORMATS
TEST_CASE_METHOD(Sandbox, "two workers train as well as one process, and XGBoost and weft load each other's models") {
  if (!has_python()) return;
  const weft::Client client = e2e::local_cluster(2, 1);
  const wx::Dataset seen = two_halves(20'000, 1), unseen = two_halves(10'000, 2);
  const wx::Model model = train(client, seen.features, seen.labels, classifier, {.rounds = 30});
  model.save(path("model.json"));
  model.save(path("model.ubj"));
  seen.features.to_npy(client, path("x.npy"));
  seen.labels.to_npy(client, path("y.npy"));
  unseen.features.to_npy(client, path("new_x.npy"));
  unseen.labels.to_npy(client, path("new_y.npy"));
  model.predict(client, unseen.features).to_npy(client, path("predicted.npy"));

  run_python("e2e/xgboost/compare.py", {path("")});
  const wx::Model alone = wx::Model::load(path("alone.json"));
  CHECK(largest_difference(client, alone.predict(client, unseen.features), wa::from_npy(path("alone.npy"))) < 1e-6);
}
#endif

TEST_CASE_METHOD(Sandbox, "a worker that is killed in mid-training leads to a retry") {
  const std::string victim = GENERATE("w-0", "w-1");  // One of these workers runs XGBoost's tracker.
  const CapturedErrors errors{path("errors")};
  const weft::Client client = e2e::local_cluster(2, 1);
  const wx::Dataset data = two_halves(20'000, 1);
  const pid_t pid = e2e::worker_pid(client, victim);

  std::future<wx::Model> training = std::async(std::launch::async, [&] {
    return train(client, data.features, data.labels, classifier, {.rounds = 150, .nworkers = 2, .log_every = 1});
  });
  errors.await("[1]\ttrain-logloss");
  e2e::send_signal(pid, SIGKILL);
  const wx::Model model = training.get();

  CHECK(model.rounds() == 150);
  CHECK(accuracy(client, model, two_halves(5000, 2)) > 0.9);
  errors.await("[149]\ttrain-logloss");
  CHECK(errors.count("[1]\ttrain-logloss") == 2);
}

TEST_CASE_METHOD(Sandbox, "training waits for a first worker, and goes on without one that is gone for good") {
  const CapturedErrors errors{path("errors")};
  e2e::Cluster cluster{*this, {"--no-workers-timeout", "3s"}};
  const weft::Client client = cluster.connect();
  const wx::Dataset data = two_halves(20'000, 1);
  const auto start = [&](int rounds) {
    return std::async(std::launch::async, [&, rounds] {
      return train(client, data.features, data.labels, classifier, {.rounds = rounds, .log_every = 1});
    });
  };
  std::future<wx::Model> first = start(1);
  const e2e::Process& a = cluster.add_worker("a");
  CHECK(first.get().rounds() == 1);

  const e2e::Process& b = cluster.add_worker("b");
  std::future<wx::Model> second = start(300);
  e2e::wait_until("training is under way",
                  [&] { return (a.errors() + b.errors()).find("[1]\ttrain") != std::string::npos; });
  e2e::send_signal(b.pid(), SIGKILL);
  CHECK(second.get().rounds() == 300);
  CHECK(errors.count("starts again on 1 of its 2 workers") == 1);
}

TEST_CASE_METHOD(Sandbox, "what XGBoost refuses on one member fails the training in its words, and the next works") {
  const weft::Client client = e2e::local_cluster(2, 1);
  const wx::Dataset data = two_halves(2000, 1);
  const std::vector<pid_t> pids{e2e::worker_pid(client, "w-0"), e2e::worker_pid(client, "w-1")};
  for (const int row : {0, 1999}) {
    CHECK_THROWS_WITH(train(client, data.features, where(wa::arange(2000) == row, NAN, data.labels), classifier),
                      ContainsSubstring("Label contains NaN") && !ContainsSubstring("Stack trace"));
  }
  CHECK_THROWS_WITH(train(client, data.features, data.labels, {{"objective", "none"}}),
                    ContainsSubstring("Unknown objective function"));
  CHECK(accuracy(client, train(client, data.features, data.labels, classifier), data) > 0.8);
  CHECK(pids == std::vector{e2e::worker_pid(client, "w-0"), e2e::worker_pid(client, "w-1")});
}

TEST_CASE_METHOD(Sandbox, "early stopping keeps the best round") {
  const weft::Client client = e2e::local_cluster(2, 1);
  const wx::Dataset data = two_halves(500, 1);
  for (const std::string metric : {"logloss", "auc"}) {
    const wx::Model model =
        train(client, data.features, data.labels,
              {{"objective", "binary:logistic"}, {"eta", 0.9}, {"eval_metric", "error"}, {"eval_metric", metric}},
              {.rounds = 200, .validation = two_halves(500, 2), .early_stopping_rounds = 3});
    const std::vector<double>& scores = model.history().at("validation-" + metric);
    const auto best = metric == "auc" ? std::ranges::max_element(scores) : std::ranges::min_element(scores);
    CHECK(model.rounds() == best - scores.begin() + 1);
    CHECK(std::ssize(scores) == model.rounds() + 3);
    CHECK(model.history().at("train-error").size() == scores.size());
  }
}

TEST_CASE_METHOD(Sandbox, "classes, targets, weights and other methods work, on any number of workers") {
  const weft::Client client = e2e::local_cluster(3, 1);
  const wa::Array x = wa::random({1001, 2}, {300, 1}, 1), first = column(x, 0);
  const wa::Array classes = floor(first * 3);

  const wa::Array chances =
      train(client, x, classes, {{"objective", "multi:softprob"}, {"num_class", 3}, {"max_bin", 64}})
          .predict(client, x);
  REQUIRE(chances.shape() == wa::Shape{1001, 3});
  CHECK(((column(chances, 2) > 0.5) == (classes == 2)).mean().compute(client).item<double>() > 0.97);

  const wx::Model both = train(client, x, x, {{"tree_method", "approx"}}, {.rounds = 20, .nworkers = 2});
  CHECK(largest_difference(client, both.predict(client, x), x) < 0.05);
  CHECK(both.predict(client, wa::zeros({0, 2})).compute(client).shape() == wa::Shape{0, 2});

  // Every second label is wrong, and has the weight 0.
  const wa::Array is_right = wa::arange(1001) % 2 == 0;
  const wx::Model weighted = train(client, x, where(is_right, first, 9), {}, {.rounds = 20, .weights = is_right});
  CHECK(largest_difference(client, weighted.predict(client, x), first) < 0.05);

  const wx::Model line = train(e2e::on(client, "w-1"), x, 2 * first, {{"booster", "gblinear"}}, {.rounds = 100});
  CHECK(largest_difference(client, line.predict(client, x), 2 * first) < 0.05);
  CHECK(train(client, wa::ones({2, 1}), wa::ones({2})).rounds() == 10);
}

TEST_CASE_METHOD(Sandbox, "bad requests and bad model files are refused with the cause") {
  const weft::Client client = e2e::local_cluster(1, 2);
  const wa::Array x = wa::random({10, 2}, {}, 1), y = column(x, 0);
  CHECK_THROWS_WITH(train(client, x, wa::ones({9})), ContainsSubstring("(10, 2), and their labels (9,)"));
  CHECK_THROWS_WITH(train(client, y, y), ContainsSubstring("rows by columns"));
  CHECK_THROWS_WITH(train(client, x, y, {}, {.weights = x}), ContainsSubstring("a weight for each row"));
  CHECK_THROWS_WITH(train(client, x, y, {}, {.rounds = 0}), ContainsSubstring("rounds is 0"));
  CHECK_THROWS_WITH(train(client, x, y, {}, {.validation = wx::Dataset{wa::ones({10, 3}), y}}),
                    ContainsSubstring("the same columns"));
  CHECK_THROWS_WITH(train(client, x, y, {}, {.early_stopping_rounds = 1}), ContainsSubstring("Give `validation`"));
  CHECK_THROWS_WITH(train(client, x, y, {{"objective", "rank:ndcg"}}), ContainsSubstring("query groups"));
  CHECK_THROWS_WITH(train(client, x, y, {{"device", "cuda:1"}}), ContainsSubstring("its own GPU"));

  const wx::Model model = train(client, x, y);
  CHECK_THROWS_WITH(model.predict(client, wa::ones({10, 3})), ContainsSubstring("rows of 2 features"));
  CHECK_THROWS_WITH(model.save(path("none/model.ubj")), ContainsSubstring("No such file"));
  CHECK_THROWS_WITH(wx::Model::load(path("none")), ContainsSubstring("No such file"));
  for (const std::string name : {"model.ubj", "model.json"}) {
    model.save(path(name));
    CHECK(largest_difference(client, wx::Model::load(path(name)).predict(client, x), model.predict(client, x)) == 0);
    for (std::string bytes = e2e::read_file(path(name)); !bytes.empty();) {
      bytes.resize(bytes.rfind('}', bytes.size() - 2) + 1);
      e2e::write_file(path(name), bytes);
      CHECK_THROWS_WITH(wx::Model::load(path(name)), ContainsSubstring("cannot load the model"));
    }
  }
}

}  // namespace
