#include "xgboost/member.hpp"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdio>
#include <future>
#include <sstream>

#include <weft/gang.hpp>

#include "xgboost/c_api.hpp"
#include "xgboost/nccl.hpp"

namespace weft::detail::boosting {
namespace {

/// XGBoost's tracker, through which the members find each other. It runs on XGBoost's own threads.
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

  /// The tracker's address, as the JSON object that a Communicator takes.
  [[nodiscard]] std::string address() const {
    const char* text = nullptr;
    check(XGTrackerWorkerArgs(handle_.get(), &text));
    return text;
  }
  void wait_for_members_to_finish() const { check(XGTrackerWaitFor(handle_.get(), R"({"timeout":60})")); }

 private:
  Handle handle_{nullptr, XGTrackerFree};
};

/// Joins this thread to XGBoost's collective. While the object exists, the thread's calls to XGBoost span the gang.
class Communicator {
 public:
  Communicator(const std::string& tracker, int rank) {
    // The tracker sorts task ids as text, so the rank is padded with zeros.
    const std::string settings =
        fmt::format(R"({{"dmlc_communicator":"rabit","dmlc_task_id":"{:09}","dmlc_retry":1,{})", rank,
                    tracker.substr(tracker.find('{') + 1));
    check(XGCommunicatorInit(settings.c_str()));
  }
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator() { XGCommunicatorFinalize(); }
};

// An all-reduce of a flag. All members must stop after the same round, or the others would hang in their next
// collective.
bool is_true_on_any_member(bool value) {
  constexpr int int32_type = 6, maximum = 0;
  std::int32_t flag = value ? 1 : 0;
  check(XGCommunicatorAllreduce(&flag, 1, int32_type, maximum));
  return flag != 0;
}

bool higher_is_better(std::string_view metric) {
  metric.remove_prefix(metric.find('-') + 1);
  const auto is = [&](auto... starts) { return (metric.starts_with(starts) || ...); };
  return is("auc", "pre", "map", "ndcg", "ams", "interval-regression-accuracy") && metric != "mape";
}

// Adds a line such as "[3]\ttrain-rmse:0.25\tvalidation-rmse:0.5" to the history, and returns the name of its last
// metric.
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

std::vector<Handle> matrices_of(std::span<const Block> blocks, const TrainingSpec& spec, int rank) {
  std::vector<Handle> matrices;
  for (const DatasetLayout& dataset : spec.datasets) {
    const auto take = [&](std::size_t count) { return std::exchange(blocks, blocks.subspan(count)).first(count); };
    const std::size_t count = dataset.blocks.at(rank);
    const Rows rows{take(count), take(count), take(dataset.has_weights ? count : 0)};
    void* reference = matrices.empty() ? nullptr : matrices.front().get();
    matrices.push_back(spec.bins != 0 ? quantile_matrix(rows, spec.threads, spec.bins, reference)
                                      : raw_matrix(rows, spec.threads));
  }
  return matrices;
}

TrainingResult boost(std::span<const Block> blocks, const TrainingSpec& spec, int rank, const std::atomic<bool>& stop) {
  const std::vector<Handle> owners = matrices_of(blocks, spec, rank);
  std::vector<void*> matrices;
  std::vector<const char*> names;
  matrices.reserve(owners.size());
  names.reserve(owners.size());
  for (const Handle& matrix : owners) matrices.push_back(matrix.get());
  for (const DatasetLayout& dataset : spec.datasets) names.push_back(dataset.name.c_str());
  Handle booster = new_booster(matrices);
  for (const auto& [name, value] : spec.parameters)
    check(XGBoosterSetParam(booster.get(), name.c_str(), value.c_str()));

  TrainingResult trained;
  int best = 0;
  for (int round = 0; round < spec.rounds; ++round) {
    if (is_true_on_any_member(stop)) return {};
    check(XGBoosterUpdateOneIter(booster.get(), round, matrices.front()));
    const char* text = nullptr;
    check(XGBoosterEvalOneIter(booster.get(), round, matrices.data(), names.data(), matrices.size(), &text));
    const std::string line = text, metric = record(line, trained.history);
    if (rank == 0 && spec.log_every != 0 && round % spec.log_every == 0) std::fprintf(stderr, "%s\n", line.c_str());
    if (spec.early_stopping_rounds == 0) continue;

    if (metric.empty()) throw Error{"early stopping has no metric to watch. Give an eval_metric."};
    const std::vector<double>& scores = trained.history[metric];
    if (higher_is_better(metric) ? scores.back() > scores[best] : scores.back() < scores[best]) best = round;
    if (is_true_on_any_member(round - best >= spec.early_stopping_rounds)) break;
  }
  if (spec.early_stopping_rounds != 0) {
    void* first_rounds = nullptr;
    check(XGBoosterSlice(booster.get(), 0, best + 1, 1, &first_rounds));
    booster.reset(first_rounds);
  }
  trained.model = bytes_of(booster);  // Every rank saves the model, in case saving involves a collective.
  return rank == 0 ? trained : TrainingResult{};
}

}  // namespace

TrainingResult train_member(const std::vector<Block>& blocks, const TrainingSpec& spec) {
  const Gang gang = this_task::gang();
  std::optional<Tracker> tracker;
  if (gang.rank() == 0 && gang.size() > 1) tracker.emplace(gang.hosts().front(), gang.size());
  const std::string address = gang.all_gather(tracker ? tracker->address() : std::string{}).front();

  // The training gets a thread of its own. XGBoost keeps its communicator in thread-local storage, and a broken one
  // must not stay in a thread that runs other tasks.
  std::atomic<bool> stop = false;
  std::future<TrainingResult> trained = std::async(std::launch::async, [&, rank = gang.rank()] {
    std::optional<Communicator> communicator;
    if (!address.empty()) communicator.emplace(address, rank);
    return boost(blocks, spec, rank, stop);
  });
  while (trained.wait_for(std::chrono::milliseconds{20}) != std::future_status::ready)
    stop = this_task::stop_requested();

  try {
    TrainingResult result = trained.get();
    if (tracker) tracker->wait_for_members_to_finish();
    return result;
  } catch (const CommunicationError& error) {
    // A broken connection is usually caused by another member's death or error, and that cause should decide what
    // happens next. The barrier throws as soon as the scheduler knows of such a cause, and returns only if every member
    // saw nothing but a broken connection.
    gang.barrier();
    throw Error{fmt::format("{} {}", advice_for_communication_error(error.what()), error.what())};
  }
}
WEFT_TASK(train_member, "weft.xgboost.train");

}  // namespace weft::detail::boosting
