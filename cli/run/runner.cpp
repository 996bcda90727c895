#include "cli/run/runner.hpp"

namespace weft::detail::cli {
namespace {

// Only this much of the file is read ahead. That bounds every process's memory, and still keeps a cluster busy.
constexpr std::size_t max_unfinished_lines = 30'000;
constexpr std::size_t max_unfinished_bytes = std::size_t{32} << 20;
constexpr Duration poll_interval = std::chrono::milliseconds{100};

}  // namespace

Runner::Runner(Client client, CommandFile& file, LineCheckpoint* checkpoint, RunPaths paths)
    : client_{std::move(client)},
      file_{file},
      checkpoint_{checkpoint},
      paths_{std::move(paths)},
      log_{paths_.output, file_.count()},
      next_{file_.next()},
      held_back_{file_.run_resources()} {}

bool Runner::run() {
  std::optional<std::string> failure;
  try {
    for (submit_more(); !in_flight_.empty(); log_.show_progress()) {
      await_progress();
      collect_finished();
      submit_more();
    }
    if (next_) log_.record_stop_at(next_->wait_line);
  } catch (const Error& error) {
    failure = error.what();
  }
  const bool all_succeeded = log_.print_summary();
  if (checkpoint_ != nullptr) checkpoint_->save();
  if (failure) throw Error{*failure};
  return all_succeeded;
}

void Runner::submit_more() {
  while (next_ && unfinished() < max_unfinished_lines && unfinished_bytes_ < max_unfinished_bytes &&
         enter_stage_of(*next_)) {
    accept(std::move(*next_));
    next_ = file_.next();
  }
  for (PendingLine& pending : held_back_.take_fitting()) submit(std::move(pending));
}

// Returns false if the line must wait for the stage above it, or if that has failed.
bool Runner::enter_stage_of(const Line& line) {
  if (line.wait_line == stage_) return true;
  if (unfinished() != 0 || log_.has_failures()) return false;
  // The new stage may remove the inputs of the last one, which must therefore not run again after a crash.
  if (checkpoint_ != nullptr) checkpoint_->save_promptly();
  stage_ = line.wait_line;
  return true;
}

void Runner::accept(Line line) {
  const LineCheckpoint::Entry entry = checkpoint_ != nullptr ? checkpoint_->look_up(line) : LineCheckpoint::Entry{};
  if (entry.earlier_output) return log_.record_skipped(line, *entry.earlier_output);
  unfinished_bytes_ += line.text.size();
  const ResourceSet& held = line.options->held;
  if (held.resources.empty())
    submit({std::move(line), entry.key});
  else
    held_back_.push(held, {std::move(line), entry.key});
}

void Runner::submit(PendingLine pending) {
  Future<LineOutcome> future = submit_line(client_, pending.line, paths_);
  if (!pending.line.options->held.resources.empty()) {
    future.add_done_callback([wakeup = wakeup_](const Future<LineOutcome>&) {
      const std::lock_guard lock{wakeup->mutex};
      wakeup->is_due = true;
      wakeup->changed.notify_one();
    });
  }
  in_flight_.push_back({std::move(pending), std::move(future)});
}

void Runner::await_progress() {
  if (held_back_.size() == 0) {
    // Lines mostly end in order, so waiting for the last one wakes this thread least.
    in_flight_.back().future.wait_for(poll_interval);
    return;
  }
  std::unique_lock lock{wakeup_->mutex};
  wakeup_->changed.wait_for(lock, poll_interval, [&] { return std::exchange(wakeup_->is_due, false); });
}

// Records the commands that have ended. If the cluster was lost, those that ended earlier are recorded before this
// throws.
void Runner::collect_finished() {
  std::optional<std::string> loss;
  std::erase_if(in_flight_, [&](const SubmittedLine& submitted) {
    if (!submitted.future.done()) return false;
    try {
      record_outcome(submitted, outcome_of(submitted.future, submitted.line, paths_));
    } catch (const ConnectionLost& error) {
      loss = error.what();
    }
    return true;
  });
  if (loss) throw ConnectionLost{*loss};
  if (checkpoint_ != nullptr) checkpoint_->save_if_due();
}

void Runner::record_outcome(const SubmittedLine& submitted, const LineOutcome& outcome) {
  unfinished_bytes_ -= submitted.line.text.size();
  held_back_.release(submitted.line.options->held);
  const std::string stem = outcome.has_output ? paths_.stem_for(submitted.line.number) : "";
  log_.record(submitted.line, outcome, stem);
  if (checkpoint_ != nullptr && outcome.succeeded) checkpoint_->add(submitted.key, stem);
}

}  // namespace weft::detail::cli
