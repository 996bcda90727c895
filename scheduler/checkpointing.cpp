// The part of Server that stands between the core and the checkpoint.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "scheduler/checkpoint/store.hpp"
#include "scheduler/server.hpp"

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

// A program may well begin with tasks that are not durable.
constexpr Duration patience_for_durable_tasks = 10s;
constexpr Duration patience_for_the_disk = 10s;
// At the end, for the next large result to arrive and be written. While tasks still run there may always be a next one.
constexpr Duration patience_for_a_save = 2min;
constexpr Duration patience_while_tasks_run = 5s;

}  // namespace

void Server::open_checkpoint() {
  if (settings_.checkpoint_file.empty()) return;
  store_ = std::make_unique<checkpoint::Store>(settings_.checkpoint_file,
                                               [this] { loop_.post([this] { request_pass(); }); });
  const checkpoint::Figures figures = store_->figures();
  log::info("the checkpoint {} holds {} ({})", store_->file(), counted(figures.results, "result"),
            format_bytes(figures.bytes));
}

void Server::note_build() {
  core_.set_build(program_.build());
  if (store_) store_->set_build(program_.build());
}

bool Server::hand_to_store() {
  ArchiveOrders orders = core_.take_archive_orders();
  if (orders.empty()) return false;
  const bool has_lookups = !orders.lookups.empty();
  store_->submit(std::move(orders), [this](FunctionId id) { return core_.functions().at(id).name; });
  return has_lookups;
}

bool Server::hear_store() {
  checkpoint::Answers answers = store_->take_answers();
  for (const std::string& warning : answers.warnings) warn_user(warning);
  for (auto& [key, found, source] : answers.lookups) core_.looked_up(key, std::move(found));
  for (auto& [order, value] : answers.loads) value ? core_.loaded(order, std::move(*value)) : core_.load_failed(order);
  for (const auto& [key, kept] : answers.saves) core_.saved(key, kept);
  if (!answers.saves.empty()) saving_.last_progress = Clock::now();
  return !answers.lookups.empty() || !answers.loads.empty() || !answers.saves.empty();
}

// Most misses are answered at once, so a new task is placed in the same pass as without a checkpoint.
void Server::exchange_with_store() {
  hand_to_store();
  if (hear_store()) {
    core_.schedule(Clock::now());
    if (hand_to_store()) request_pass();
  }

  if (store_->is_behind()) {
    if (!saving_.behind_since) saving_.behind_since = Clock::now();
  } else if (std::exchange(saving_.behind_since, std::nullopt)) {
    for (const PeerId peer : std::exchange(saving_.kept_waiting, {})) addressees_.push_back(peer);
  }
  release_save_waiters();
}

bool Server::answer_for_checkpoint(Member& member, const wire::Request& request) {
  if (!request.has_checkpoint_file() && !request.has_result_layouts()) return false;
  wire::Envelope envelope;
  wire::Reply& reply = *envelope.mutable_reply();
  reply.set_number(request.number());
  if (store_ && request.has_checkpoint_file()) {
    reply.set_text(store_->file());
  } else if (store_) {
    const wire::ResultLayouts& given = request.result_layouts();
    if (member.role != Role::client || given.function_size() != given.layout_size())
      throw ProtocolError{"it described its results wrongly"};
    checkpoint::Store::Layouts layouts;
    for (int i = 0; i < given.function_size(); ++i) layouts[FunctionId{given.function(i)}] = given.layout(i);
    reply.set_text(store_->check_layouts(std::move(layouts)));
    if (const std::string problem = checkpoint_problem(); !problem.empty()) warn_user(problem);
  }
  send(member, envelope);
  return true;
}

void Server::watch_checkpoint(bool run_is_over) {
  const Time now = Clock::now();
  if (saving_.behind_since && now > *saving_.behind_since + patience_for_the_disk && now > saving_.next_warning) {
    saving_.next_warning = now + 10min;
    warn_user(checkpoint_problem());
  }

  const bool any_durable = core_.durable_counts().submitted > 0;
  if (saving_.told_of_mismatch || any_durable == (store_ != nullptr)) return;
  if (store_) {
    if (!core_.has_pending_tasks() && core_.counts().finished == 0) return;
    if (!saving_.first_task) saving_.first_task = now;
    if (!run_is_over && now < *saving_.first_task + patience_for_durable_tasks) return;
  }
  saving_.told_of_mismatch = true;
  warn_user(
      store_ ? fmt::format("nothing is durable{}, so the checkpoint {} keeps none of this run's results. Submit tasks "
                           "through client.with({{.durable = true}}).",
                           run_is_over ? "" : " so far", store_->file())
             : "tasks are durable, but the scheduler has no checkpoint, so their results end with it. Give it "
               "--checkpoint FILE, or set WEFT_CHECKPOINT where it starts.");
}

std::string Server::checkpoint_problem() const {
  const checkpoint::Figures figures = store_->figures();
  if (!figures.problem.empty())
    return fmt::format("the checkpoint lacks {}: {}", counted(figures.unwritten + figures.dropped, "result"),
                       figures.problem);
  if (!saving_.behind_since || Clock::now() < *saving_.behind_since + patience_for_the_disk) return "";
  return fmt::format(
      "workers have had no new tasks for {}, since {} wait to be written to the checkpoint {}. Check its file system.",
      format_duration(std::chrono::floor<std::chrono::seconds>(Clock::now() - *saving_.behind_since)),
      counted(figures.unwritten, "result"), store_->file());
}

dashboard::Json Server::describe_checkpoint() const {
  if (!store_) return {};
  const checkpoint::Figures figures = store_->figures();
  const DurableCounts counts = core_.durable_counts();
  return {{"file", store_->file()},     {"results", figures.results},
          {"bytes", figures.bytes},     {"reused", counts.reused},
          {"saved", counts.saved},      {"unwritten", figures.unwritten + core_.unsaved_count()},
          {"dropped", figures.dropped}, {"problem", checkpoint_problem()}};
}

void Server::after_saves(std::function<void()> done) {
  if (stopping_ || !store_) return done();
  if (saving_.waiters.empty()) saving_.last_progress = saving_.waiting_since = Clock::now();
  saving_.waiters.push_back(std::move(done));
  request_pass();
}

void Server::release_save_waiters() {
  if (saving_.waiters.empty()) return;
  if (core_.is_saving() && !saving_.has_waited) {
    const Time now = Clock::now();
    const bool tasks_run = core_.has_fired_tasks() || (!clients_.empty() && core_.has_pending_tasks());
    if (now <
        (tasks_run ? saving_.waiting_since + patience_while_tasks_run : saving_.last_progress + patience_for_a_save)) {
      return;
    }
    log::warning("some large results have not reached the checkpoint in time. The next run will compute them again.");
  }
  saving_.has_waited = true;
  store_->flush(patience_for_a_save);
  hear_store();  // Clients are still there to be warned.
  for (std::function<void()>& done : std::exchange(saving_.waiters, {})) loop_.post(std::move(done));
}

void Server::save() {
  if (stopping_) return;
  pass();
  if (store_) store_->flush(2s);
  write_report();
}

}  // namespace weft::detail
