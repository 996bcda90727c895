#include "xgboost/member.hpp"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdio>
#include <future>
#include <sstream>

#include <weft/gang.hpp>

#include "xgboost/library.hpp"
#include "xgboost/nccl.hpp"

namespace weft::detail::boosting {
namespace {

/// Introduces the members to each other. It runs on threads of XGBoost's.
class Tracker {
 public:
  Tracker(const std::string& host, int members) {
    const std::string settings =
        fmt::format(R"({{"dmlc_communicator":"rabit","n_workers":{},"host":"{}","port":0,"sortby":1,"timeout":300}})",
                    members, host);
    void* tracker = nullptr;
    check(XGTrackerCreate(settings.c_str(), &tracker));
    handle_.reset(tracker);
    check(XGTrackerRun(tracker, "{}"));
  }

  /// A JSON object.
  [[nodiscard]] std::string address() const {
    const char* text = nullptr;
    check(XGTrackerWorkerArgs(handle_.get(), &text));
    return text;
  }
  void await_goodbyes() const { check(XGTrackerWaitFor(handle_.get(), R"({"timeout":60})")); }

 private:
  Handle handle_{nullptr, XGTrackerFree};
};

/// While it lasts, what this thread asks of XGBoost spans the gang.
class Communicator {
 public:
  Communicator(const std::string& tracker, int rank) {
    // The tracker sorts these ids as text.
    const std::string settings =
        fmt::format(R"({{"dmlc_communicator":"rabit","dmlc_task_id":"{:09}","dmlc_retry":1,{})", rank,
                    tracker.substr(tracker.find('{') + 1));
    check(XGCommunicatorInit(settings.c_str()));
  }
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator() { XGCommunicatorFinalize(); }
};

// All leave after the same round, or the others would be left in the middle of an exchange.
bool anybody_says(bool yes) {
  constexpr int int32_type = 6, maximum = 0;
  std::int32_t flag = yes ? 1 : 0;
  check(XGCommunicatorAllreduce(&flag, 1, int32_type, maximum));
  return flag != 0;
}

bool higher_is_better(std::string_view metric) {
  metric.remove_prefix(metric.find('-') + 1);
  const auto is = [&](auto... starts) { return (metric.starts_with(starts) || ...); };
  return is("auc", "pre", "map", "ndcg", "ams", "interval-regression-accuracy") && metric != "mape";
}

// Adds a line such as "[3]\ttrain-rmse:0.25\tvalidation-rmse:0.5" to the history, and returns its last name.
std::string record(const std::string& line, xgboost::History& history) {
  std::istringstream fields{line.substr(line.find(']') + 1)};
  std::string name;
  for (std::string field; fields >> field;) {
    const std::size_t colon = field.rfind(':');
    name = field.substr(0, colon);
    double value = 0;
    std::from_chars(field.data() + colon + 1, field.data() + field.size(), value);
    history[name].push_back(value);
  }
  return name;
}

std::vector<Handle> matrices_of(std::span<const Block> blocks, const Training& training, int rank) {
  std::vector<Handle> matrices;
  for (const Part& part : training.parts) {
    const auto take = [&](std::size_t count) { return std::exchange(blocks, blocks.subspan(count)).first(count); };
    const std::size_t count = part.blocks.at(rank);
    const Rows rows{take(count), take(count), take(part.has_weights ? count : 0)};
    void* reference = matrices.empty() ? nullptr : matrices.front().get();
    matrices.push_back(training.bins != 0 ? binned_matrix(rows, training.threads, training.bins, reference)
                                          : plain_matrix(rows, training.threads));
  }
  return matrices;
}

Trained boost(std::span<const Block> blocks, const Training& training, int rank, const std::atomic<bool>& stop) {
  const std::vector<Handle> owners = matrices_of(blocks, training, rank);
  std::vector<void*> matrices;
  std::vector<const char*> names;
  matrices.reserve(owners.size());
  names.reserve(owners.size());
  for (const Handle& matrix : owners) matrices.push_back(matrix.get());
  for (const Part& part : training.parts) names.push_back(part.name.c_str());
  Handle booster = new_booster(matrices);
  for (const auto& [name, value] : training.parameters)
    check(XGBoosterSetParam(booster.get(), name.c_str(), value.c_str()));

  Trained trained;
  int best = 0;
  for (int round = 0; round < training.rounds; ++round) {
    if (anybody_says(stop)) return {};
    check(XGBoosterUpdateOneIter(booster.get(), round, matrices.front()));
    const char* text = nullptr;
    check(XGBoosterEvalOneIter(booster.get(), round, matrices.data(), names.data(), matrices.size(), &text));
    const std::string line = text, metric = record(line, trained.history);
    if (rank == 0 && training.log_every != 0 && round % training.log_every == 0)
      std::fprintf(stderr, "%s\n", line.c_str());
    if (training.patience == 0) continue;

    if (metric.empty()) throw Error{"early stopping has no metric to watch. Give an eval_metric."};
    const std::vector<double>& scores = trained.history[metric];
    if (higher_is_better(metric) ? scores.back() > scores[best] : scores.back() < scores[best]) best = round;
    if (anybody_says(round - best >= training.patience)) break;
  }
  if (training.patience != 0) {
    void* first_rounds = nullptr;
    check(XGBoosterSlice(booster.get(), 0, best + 1, 1, &first_rounds));
    booster.reset(first_rounds);
  }
  trained.model = bytes_of(booster);  // On every rank, in case it involves the others.
  return rank == 0 ? trained : Trained{};
}

}  // namespace

Trained train_member(const std::vector<Block>& blocks, const Training& training) {
  const Gang gang = this_task::gang();
  std::optional<Tracker> tracker;
  if (gang.rank() == 0 && gang.size() > 1) tracker.emplace(gang.hosts().front(), gang.size());
  const std::string address = gang.all_gather(tracker ? tracker->address() : std::string{}).front();

  // XGBoost keeps its communicator in the thread, so a broken one must not stay in a thread that runs other tasks.
  std::atomic<bool> stop = false;
  std::future<Trained> trained = std::async(std::launch::async, [&, rank = gang.rank()] {
    std::optional<Communicator> communicator;
    if (!address.empty()) communicator.emplace(address, rank);
    return boost(blocks, training, rank, stop);
  });
  while (trained.wait_for(std::chrono::milliseconds{20}) != std::future_status::ready)
    stop = this_task::stop_requested();

  try {
    Trained result = trained.get();
    if (tracker) tracker->await_goodbyes();
    return result;
  } catch (const LinkError& error) {
    // A broken link is usually the echo of another member's death or error, which should decide what happens next.
    // This throws as soon as the scheduler knows of either, and returns only if all members have nothing but echoes.
    gang.barrier();
    throw Error{fmt::format("{} {}", advice_for_link_error(error.what()), error.what())};
  }
}
WEFT_TASK(train_member, "weft.xgboost.train");

}  // namespace weft::detail::boosting
