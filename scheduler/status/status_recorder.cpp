#include "scheduler/status/status_recorder.hpp"

#include <fmt/core.h>

#include <utility>

#include "common/base/text.hpp"
#include "common/protocol/codec.hpp"

namespace weft::detail::scheduler {
namespace {

constexpr std::size_t max_losses = 20;
constexpr std::size_t max_function_name_length = 1000;
constexpr std::size_t max_task_name_length = 300;

}  // namespace

void StatusRecorder::record_join(const wire::Hello& worker, Time now) {
  const wire::WorkerSpec& spec = worker.worker().spec();
  history_.task_stream.add(spec.name(), {.start = history_.seconds_at(now)});
  history_.logs.note(spec.name(),
                     fmt::format("joined as process {} on {}, with {}", worker.pid(), worker.host(),
                                 decode_needs(spec.capacity()).text()),
                     history_.seconds_at(now));
  workers_.on_join(spec.name());
}

void StatusRecorder::record_exit(const RecordExit& exit, Time now) {
  const double at = history_.seconds_at(now);
  history_.logs.note(exit.worker, exit.text, at);
  workers_.on_exit(exit.worker, {at, exit.host, exit.how, exit.tasks_finished, exit.planned});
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

void StatusRecorder::record_output(const wire::Output& output, Time now) {
  const auto time_of = [&](const wire::Output::Piece& piece) {
    const double uptime = history_.seconds_at(now);
    return std::clamp(uptime - to_seconds(std::chrono::nanoseconds{piece.age_ns()}), 0.0, uptime);
  };
  if (output.skipped_bytes() != 0 && !output.pieces().empty()) {
    history_.logs.note(output.worker(),
                       fmt::format("{} bytes are only in the worker's own log", output.skipped_bytes()),
                       time_of(output.pieces(0)));
  }
  for (const wire::Output::Piece& piece : output.pieces())
    history_.logs.append(output.worker(), piece.text(), shortened(piece.task(), max_task_name_length), time_of(piece));
}

}  // namespace weft::detail::scheduler
