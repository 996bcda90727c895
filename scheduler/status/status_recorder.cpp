#include "scheduler/status/status_recorder.hpp"

#include <fmt/core.h>

#include <utility>

#include "common/base/text.hpp"
#include "common/protocol/codec.hpp"

namespace weft::detail::scheduler {
namespace {

constexpr std::size_t max_losses = 20;
constexpr std::size_t max_function_name_length = 200;

}  // namespace

dashboard::RateEstimator::Counts progress_counts(const FunctionRecord& function) {
  return {function.finished + function.failed, function.pending, function.roots_ended, function.roots_pending};
}

void StatusRecorder::record_join(const wire::Hello& worker, Time now) {
  const wire::WorkerSpec& spec = worker.worker().spec();
  history_.task_stream.add(spec.name(), {.start = history_.seconds_at(now)});
  history_.logs.note(spec.name(), fmt::format("joined as process {} on {}, with {}", worker.pid(), worker.host(),
                                              decode_needs(spec.capacity()).text()));
}

void StatusRecorder::record_exit(const std::string& worker, const std::string& text) {
  history_.logs.note(worker, text);
}

void StatusRecorder::record_loss(std::string text, Time now) {
  if (losses_.size() == max_losses) losses_.pop_front();
  losses_.push_back({now, std::move(text)});
}

// A slice carries its age and not a time, because the steady clocks of two nodes are unrelated.
void StatusRecorder::record_activity(const std::string& worker, const wire::Activity& activity, Time now) {
  const double uptime = history_.seconds_at(now);
  for (const wire::Slice& slice : activity.slices()) {
    const double age = slice.age_us() / 1e6;
    history_.task_stream.add(
        worker, {uptime - age, std::min(slice.length_us() / 1e6, age), slice.computing(), slice.transferring(),
                 slice.seceded(), shortened(slice.function(), max_function_name_length)});
  }
}

void StatusRecorder::record_output(const wire::Output& output) { history_.logs.append(output.worker(), output.text()); }

void StatusRecorder::sample_progress(const SchedulerCore& core, Time now, Duration interval) {
  for (const auto& [id, function] : core.functions()) {
    const auto [entry, is_new] = progress_.try_emplace(id);
    if (is_new) entry->second.observe(now - interval, {});  // The function had no tasks at the last tick.
    entry->second.observe(now, progress_counts(function));
  }
}

const dashboard::RateEstimator* StatusRecorder::progress_of(FunctionId function) const {
  const auto found = progress_.find(function);
  return found == progress_.end() ? nullptr : &found->second;
}

}  // namespace weft::detail::scheduler
