#include "scheduler/server/checkpoint_bridge.hpp"

#include <fmt/core.h>

#include <chrono>
#include <nlohmann/json.hpp>
#include <utility>

#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "scheduler/checkpoint/store.hpp"

namespace weft::detail::scheduler {
namespace {

using namespace std::chrono_literals;

// The warning that nothing is durable waits this long, because a program may well begin with tasks that are not.
constexpr Duration nothing_durable_warning_delay = 10s;
// Durable tasks that have been held back for this long count as a problem.
constexpr Duration stall_warning_delay = 10s;
constexpr Duration stall_warning_interval = 10min;
// How long a shutdown waits for the next large result to arrive and be written.
constexpr Duration save_timeout = 2min;
// How long a shutdown waits in all while tasks are running, since there may then always be a next result.
constexpr Duration save_timeout_while_tasks_run = 5s;

}  // namespace

CheckpointBridge::CheckpointBridge(SchedulerCore& core, const std::string& file, Handlers handlers)
    : core_{core}, handlers_{std::move(handlers)} {
  if (file.empty()) return;
  store_ = std::make_unique<checkpoint::Store>(file, handlers_.wake);
  if (store_->had_labels()) core_.expect_labels();
  const checkpoint::Stats stats = store_->stats();
  log::info("the checkpoint {} holds {} ({})", store_->file(), counted(stats.results, "result"),
            format_bytes(stats.bytes));
}

CheckpointBridge::~CheckpointBridge() = default;

void CheckpointBridge::close() {
  if (has_hung_) hung_store_ = std::move(store_);
  store_.reset();
}

void CheckpointBridge::flush(Duration timeout) {
  if (store_) store_->flush(timeout);
}

void CheckpointBridge::set_build(const std::string& build) {
  if (store_) store_->set_build(build);
}

bool CheckpointBridge::submit_requests() {
  auto requests = core_.take_checkpoint_requests();
  if (requests.empty()) return false;
  const bool has_lookups = !requests.lookups.empty();
  store_->submit(std::move(requests), [this](FunctionId id) { return core_.functions().at(id).name; });
  return has_lookups;
}

bool CheckpointBridge::apply_answers(Time now) {
  checkpoint::Answers answers = store_->take_answers();
  for (const std::string& warning : answers.warnings) handlers_.warn_user(warning);
  for (const auto& [key, found, source] : answers.lookups) core_.looked_up(key, found);
  for (auto& [load, value] : answers.loads) value ? core_.loaded(load, std::move(*value)) : core_.load_failed(load);
  for (const auto& [key, kept] : answers.saves) core_.saved(key, kept);
  if (save_wait_ && !answers.saves.empty()) save_wait_->last_progress = now;
  return !answers.lookups.empty() || !answers.loads.empty() || !answers.saves.empty();
}

// The store answers most misses at once. Scheduling again here places a new task in the same pass as it would be
// without a checkpoint.
bool CheckpointBridge::exchange(Time now) {
  (void)submit_requests();
  bool needs_pass = false;
  if (apply_answers(now)) {
    core_.schedule(now);
    needs_pass = submit_requests();
  }
  const bool is_behind = store_->is_behind();
  if (is_behind == behind_since_.has_value()) return needs_pass;
  behind_since_ = is_behind ? std::optional{now} : std::nullopt;
  core_.set_store_behind(is_behind);
  return true;
}

void CheckpointBridge::await_saves(std::function<void()> done, Time now) {
  if (!save_wait_) save_wait_ = SaveWait{now, now};
  save_wait_->callbacks.push_back(std::move(done));
}

std::vector<std::function<void()>> CheckpointBridge::take_finished_waiters(bool has_clients, Time now) {
  if (!save_wait_) return {};
  if (core_.is_saving() && !has_waited_for_saves_) {
    const bool tasks_run = core_.has_detached_tasks() || (has_clients && core_.has_pending_tasks());
    const Time deadline =
        tasks_run ? save_wait_->since + save_timeout_while_tasks_run : save_wait_->last_progress + save_timeout;
    if (now < deadline) return {};
    log::warning("some large results have not reached the checkpoint in time. The next run will compute them again.");
  }
  has_waited_for_saves_ = true;
  if (!save_wait_->flushed.valid()) {
    save_wait_->flushed = store_->begin_flush();
    save_wait_->since = now;
  }
  const bool is_flushed = save_wait_->flushed.wait_for(0s) == std::future_status::ready;
  if (!is_flushed && now < save_wait_->since + save_timeout) return {};
  has_hung_ = !is_flushed;
  apply_answers(now);  // The flush may have produced warnings, and clients are still connected to receive them.
  return std::exchange(save_wait_, std::nullopt)->callbacks;
}

void CheckpointBridge::warn_of_problems(bool run_is_over, Time now) {
  if (behind_since_ && now > *behind_since_ + stall_warning_delay && now > next_stall_warning_) {
    next_stall_warning_ = now + stall_warning_interval;
    handlers_.warn_user(describe_problem(now));
  }

  const bool any_durable = core_.durable_counts().submitted > 0;
  if (warned_of_misconfiguration_ || any_durable == is_open()) return;
  if (store_) {
    if (!core_.has_pending_tasks() && core_.counts().finished == 0) return;
    if (!first_task_seen_) first_task_seen_ = now;
    if (!run_is_over && now < *first_task_seen_ + nothing_durable_warning_delay) return;
  }
  warned_of_misconfiguration_ = true;
  handlers_.warn_user(
      store_ ? fmt::format("nothing is durable{}, so the checkpoint {} keeps none of this run's results. Submit tasks "
                           "through client.with({{.durable = true}}).",
                           run_is_over ? "" : " so far", store_->file())
             : "tasks are durable, but the scheduler has no checkpoint, so their results end with it. Give it "
               "--checkpoint FILE, or set WEFT_CHECKPOINT where it starts.");
}

std::string CheckpointBridge::answer(const wire::Request& request, bool from_client, Time now) {
  if (!store_) return "";
  if (request.has_checkpoint_file()) return store_->file();
  const wire::ResultLayouts& given = request.result_layouts();
  if (!from_client || given.function_size() != given.layout_size())
    throw ProtocolError{"it sent invalid result layouts"};
  checkpoint::Store::Layouts layouts;
  for (int i = 0; i < given.function_size(); ++i) layouts[FunctionId{given.function(i)}] = given.layout(i);
  std::string mismatch = store_->check_layouts(std::move(layouts));
  // Each client sends its layouts on connecting, so this tells a new client of a problem that began before it came.
  if (const std::string problem = describe_problem(now); !problem.empty()) handlers_.warn_user(problem);
  return mismatch;
}

std::string CheckpointBridge::describe_problem(Time now) const {
  const checkpoint::Stats stats = store_->stats();
  if (!stats.problem.empty())
    return fmt::format("the checkpoint lacks {}: {}", counted(stats.unwritten + stats.dropped, "result"),
                       stats.problem);
  if (!behind_since_ || now < *behind_since_ + stall_warning_delay) return "";
  return fmt::format(
      "no durable task has started for {}, since {} wait to be written to the checkpoint {}. Check its file system.",
      format_duration(std::chrono::floor<std::chrono::seconds>(now - *behind_since_)),
      counted(stats.unwritten, "result"), store_->file());
}

dashboard::Json CheckpointBridge::describe(Time now) const {
  if (!store_) return {};
  const checkpoint::Stats stats = store_->stats();
  const auto& counts = core_.durable_counts();
  return {{"file", store_->file()},   {"results", stats.results},
          {"bytes", stats.bytes},     {"reused", counts.reused},
          {"saved", counts.saved},    {"unwritten", stats.unwritten + core_.unsaved_count()},
          {"dropped", stats.dropped}, {"problem", describe_problem(now)}};
}

}  // namespace weft::detail::scheduler
