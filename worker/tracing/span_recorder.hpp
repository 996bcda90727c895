#pragma once

#include <absl/container/flat_hash_map.h>
#include <trace.pb.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "worker/core/tasks/local_task.hpp"
#include "worker/tracing/span_sampler.hpp"

namespace weft::detail::worker {

/// Turns the events of a worker's threads and fetches into batches of spans. It does no I/O and is not thread-safe.
/// Times are the scheduler's, and each is later than the one before.
class SpanRecorder {
 public:
  void set_share(double burst_bytes, double bytes_per_second) { sampler_.set_share(burst_bytes, bytes_per_second); }

  void on_task_arrived(TaskId id, Time now);
  /// These two are about the thread's top task.
  void begin_task(const TaskThread& thread, Time now);
  void end_task(const TaskThread& thread, const Outcome& outcome, Time now);
  /// The thread's state tells what it waits for.
  void begin_wait(const TaskThread& thread, Time now);
  void end_wait(const TaskThread& thread, Time now);
  void secede(const TaskThread& thread, Time now);
  void rejoin(const TaskThread& thread, Time now);

  void begin_fetch(const FetchOrder& order, Time now);
  /// Without `bytes`, the fetch has failed.
  void end_fetch(TaskId id, std::optional<std::uint64_t> bytes, Time now);

  /// Whether sampling leaves nothing out at present.
  [[nodiscard]] bool keeps_all(Time now) { return sampler_.wants(Duration::zero(), now); }
  /// Adds the starts of the thread's open spans to the batch, so that they are in the trace even if they never end.
  void announce(const TaskThread& thread) { announce(thread.index, stacks_[thread.index].size()); }
  /// The same for every open span that is long enough to be kept.
  void announce_long_spans(Time now);

  [[nodiscard]] bool has_batch() const { return batch_.spans_size() != 0 || batch_.has_omissions(); }
  /// Whether the batch ends a span that the scheduler takes to be running, and would blame for a crash.
  [[nodiscard]] bool ends_announced_span() const { return ends_announced_span_; }
  [[nodiscard]] bool is_batch_full() const { return batch_.spans_size() >= max_batch_spans; }
  /// Returns a serialized TraceBatch.
  [[nodiscard]] std::string take_batch();

 private:
  using Kind = wire::TraceSpan::Kind;

  struct OpenSpan {
    Kind kind;
    Time start;
    const LocalTask* task = nullptr;  // Null unless the span is a task's.
    Duration queued{};
    bool is_announced = false;
    bool has_kept_child = false;
  };
  struct OpenFetch {
    Time start;
    AddressPtr source;
  };
  static constexpr int max_batch_spans = 512;

  void begin(const TaskThread& thread, const OpenSpan& span);
  wire::TraceSpan* end(std::size_t thread, Time now, bool is_failure = false);
  void announce(std::size_t thread, std::size_t depth);
  wire::TraceSpan& add_start(std::size_t thread, const OpenSpan& span, bool is_failure = false);
  void omit(Kind kind, Duration length, bool is_failure);

  SpanSampler sampler_;
  std::vector<std::vector<OpenSpan>> stacks_;  // By the thread's index. The innermost span is last.
  absl::flat_hash_map<TaskId, Time> arrivals_;
  absl::flat_hash_map<TaskId, OpenFetch> fetches_;
  wire::TraceBatch batch_;
  bool ends_announced_span_ = false;
};

}  // namespace weft::detail::worker
