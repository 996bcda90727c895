#include "worker/tracing/span_recorder.hpp"

#include <algorithm>
#include <array>
#include <chrono>

#include "common/base/text.hpp"
#include "worker/core/tasks/local_actor.hpp"

namespace weft::detail::worker {
namespace {

using Span = wire::TraceSpan;

// What an event takes in the file, apart from its texts.
constexpr std::size_t event_bytes = 130;
constexpr std::size_t max_error_bytes = 500;
// A task that leaves without starting keeps its entry, so the table of arrivals starts afresh at this size.
constexpr std::size_t max_arrivals = 100'000;

std::int64_t nanoseconds(Duration span) { return std::chrono::nanoseconds{span}.count(); }
std::int64_t nanoseconds(Time time) { return nanoseconds(time.time_since_epoch()); }

const char* name_of(const Outcome& outcome, const Failure* failure) {
  if (failure == nullptr) return outcome.input_lost ? "input lost" : outcome.forwards ? "forwarded" : "ok";
  if (failure->kind == Failure::Kind::cancelled) return "cancelled";
  return failure->kind == Failure::Kind::timed_out ? "timed out" : "failed";
}

// All steps of an actor run the same function, and would otherwise look like runs of its constructor.
const char* step_of(const LocalTask& task) {
  constexpr std::array steps{"", " (restore)", " (save)", " (destroy)"};
  return task.is_actor() ? steps.at(number(task.actor->instance.step)) : "";
}

// The span has the call already, and a long one would crowd out the message.
std::string error_of(const Failure& failure) {
  constexpr std::string_view verb = " threw ";
  const std::size_t at = failure.kind == Failure::Kind::threw ? failure.text.find(verb) : std::string::npos;
  const std::size_t start = at == std::string::npos || at < max_error_bytes / 2 ? 0 : at + verb.size();
  return shortened(std::string_view{failure.text}.substr(start), max_error_bytes);
}

}  // namespace

void SpanRecorder::on_task_arrived(TaskId id, Time now) {
  if (arrivals_.size() >= max_arrivals) arrivals_.clear();
  arrivals_[id] = now;
}

void SpanRecorder::begin(const TaskThread& thread, const OpenSpan& span) {
  if (stacks_.size() <= thread.index) stacks_.resize(thread.index + 1);
  stacks_[thread.index].push_back(span);
}

void SpanRecorder::begin_task(const TaskThread& thread, Time now) {
  OpenSpan span{Span::TASK, now, thread.top};
  if (const FutureState& future = *thread.top->future; future.has_id()) {
    if (const auto arrival = arrivals_.extract(future.id)) span.queued = now - arrival.mapped();
  }
  begin(thread, span);
}

void SpanRecorder::end_task(const TaskThread& thread, const Outcome& outcome, Time now) {
  const LocalTask& task = *thread.top;
  const Failure* failure = (task.stopped() ? task.stop_reason : outcome.failure).get();
  Span* span = end(thread.index, now, failure != nullptr && failure->kind != Failure::Kind::cancelled);
  if (span == nullptr) return;
  span->set_outcome(name_of(outcome, failure));
  if (failure == nullptr) return;
  span->set_error(error_of(*failure));
  sampler_.charge(span->error().size(), true);
}

void SpanRecorder::begin_wait(const TaskThread& thread, Time now) {
  using State = TaskThread::State;
  begin(thread, {thread.state == State::parked          ? Span::WAIT_FOR_FUTURES
                 : thread.state == State::in_collective ? Span::WAIT_FOR_GANG
                                                        : Span::WAIT_FOR_SLOT,
                 now});
}

void SpanRecorder::end_wait(const TaskThread& thread, Time now) { end(thread.index, now); }

void SpanRecorder::secede(const TaskThread& thread, Time now) { begin(thread, {Span::SECEDED, now}); }

void SpanRecorder::rejoin(const TaskThread& thread, Time now) {
  if (stacks_[thread.index].back().kind == Span::SECEDED) end(thread.index, now);
}

// Ends the thread's innermost span, and returns its row unless it is left out. A span that contains a kept one is kept
// too, so the stacks in the trace have no gaps.
Span* SpanRecorder::end(std::size_t thread, Time now, bool is_failure) {
  std::vector<OpenSpan>& stack = stacks_[thread];
  const OpenSpan span = stack.back();
  stack.pop_back();
  Span* row = nullptr;
  if (span.is_announced) {
    ends_announced_span_ = true;
    row = batch_.add_spans();
    row->set_thread(static_cast<std::uint32_t>(thread));
  } else if (sampler_.wants(now - span.start, now) || span.has_kept_child ||
             (is_failure && sampler_.has_room_for_failure())) {
    row = &add_start(thread, span, is_failure);
  } else {
    omit(span.kind, now - span.start, is_failure);
    return nullptr;
  }
  if (!stack.empty()) stack.back().has_kept_child = true;
  row->set_end_ns(nanoseconds(now));
  return row;
}

void SpanRecorder::announce(std::size_t thread, std::size_t depth) {
  const std::span<OpenSpan> spans = std::span{stacks_[thread]}.first(depth);
  for (auto span = std::ranges::partition_point(spans, &OpenSpan::is_announced); span != spans.end(); ++span) {
    add_start(thread, *span);
    span->is_announced = true;
  }
}

void SpanRecorder::announce_long_spans(Time now) {
  for (std::size_t thread = 0; thread < stacks_.size(); ++thread) {
    const std::vector<OpenSpan>& stack = stacks_[thread];
    for (std::size_t depth = 0; depth < stack.size() && sampler_.wants(now - stack[depth].start, now); ++depth)
      announce(thread, depth + 1);
  }
}

Span& SpanRecorder::add_start(std::size_t thread, const OpenSpan& span, bool is_failure) {
  Span& row = *batch_.add_spans();
  row.set_kind(span.kind);
  row.set_thread(static_cast<std::uint32_t>(thread));
  row.set_start_ns(nanoseconds(span.start));
  if (const LocalTask* task = span.task) {
    if (task->future->has_id()) row.set_task(number(task->future->id));
    row.set_function(task->stats->function->name + step_of(*task));
    row.set_call(task->call_text());
    if (task->policy) row.set_label(task->policy->label);
    row.set_map_position(task->hints.map_position);
    row.set_earlier_tries(task->attempt);
    row.set_queued_ns(nanoseconds(span.queued));
  }
  sampler_.charge(event_bytes + row.function().size() + row.call().size() + row.label().size(), is_failure);
  return row;
}

void SpanRecorder::omit(Kind kind, Duration length, bool is_failure) {
  wire::TraceOmissions& omissions = *batch_.mutable_omissions();
  if (kind == Span::TASK)
    omissions.set_tasks(omissions.tasks() + 1);
  else
    omissions.set_others(omissions.others() + 1);
  if (is_failure) omissions.set_failed_tasks(omissions.failed_tasks() + 1);
  omissions.set_longest_ns(std::max(omissions.longest_ns(), nanoseconds(length)));
}

void SpanRecorder::begin_fetch(const FetchOrder& order, Time now) { fetches_[order.id] = {now, order.address}; }

void SpanRecorder::end_fetch(TaskId id, std::optional<std::uint64_t> bytes, Time now) {
  const auto entry = fetches_.extract(id);
  if (!entry) return;
  const OpenFetch& fetch = entry.mapped();
  if (!sampler_.wants(now - fetch.start, now)) return omit(Span::FETCH, now - fetch.start, false);
  Span& row = *batch_.add_spans();
  row.set_kind(Span::FETCH);
  row.set_start_ns(nanoseconds(fetch.start));
  row.set_end_ns(nanoseconds(now));
  row.set_outcome(bytes ? "ok" : "failed");
  row.set_task(number(id));
  row.set_source(*fetch.source);
  row.set_bytes(bytes.value_or(0));
  sampler_.charge(2 * event_bytes, false);
}

std::string SpanRecorder::take_batch() {
  ends_announced_span_ = false;
  std::string bytes = batch_.SerializeAsString();
  batch_.Clear();
  return bytes;
}

}  // namespace weft::detail::worker
