#include "scheduler/trace/timeline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <iterator>
#include <nlohmann/json.hpp>
#include <utility>

#include "common/base/ids.hpp"
#include "common/base/text.hpp"
#include "scheduler/dashboard/json/json.hpp"

namespace weft::detail::scheduler {
namespace {

using Span = wire::TraceSpan;

// With these limits on its texts, an event fits into one page of the TraceFile.
constexpr std::size_t max_name_size = 220;
constexpr std::size_t max_outcome_size = 40;
constexpr std::size_t max_call_size = 1700;
constexpr std::size_t max_label_size = 1002;
constexpr std::size_t max_error_size = 700;

// The most that an "E" event takes without an error.
constexpr std::uint64_t end_event_bytes = 150;
// Times on a thread are this far apart at least, so that rounding does not change how spans nest.
constexpr std::int64_t min_step_ns = 4;

std::int64_t nanoseconds(Time time) { return std::chrono::nanoseconds{time.time_since_epoch()}.count(); }

// A JSON string of at most `limit` bytes.
std::string json_text(std::string_view text, std::size_t limit) {
  for (std::size_t kept = std::min(text.size(), limit);; kept -= kept / 8 + 1) {
    std::string json = dashboard::to_text(shortened(text, kept));
    if (json.size() <= limit || kept == 0) return json;
  }
}

// A number of thousands, without the rounding of a double.
std::string thousands(std::int64_t count) {
  count = std::max<std::int64_t>(count, 0);
  return fmt::format("{}.{:03}", count / 1000, count % 1000);
}

std::string id_text(std::uint64_t task) {
  return fmt::format(R"("{}.{}")", number(origin_of(TaskId{task})), sequence_of(TaskId{task}));
}

std::string name_of(const Span& span) {
  switch (span.kind()) {
    case Span::TASK:
      return json_text(span.function(), max_name_size);
    case Span::WAIT_FOR_FUTURES:
      return R"("waiting for futures")";
    case Span::WAIT_FOR_GANG:
      return R"("waiting for the gang")";
    case Span::WAIT_FOR_SLOT:
      return R"("waiting for a slot")";
    default:
      return R"("seceded")";
  }
}

// The members of "args" that are known at a task's start.
std::string start_arguments(const Span& span) {
  std::string text = fmt::format(R"("call":{},"try":{})", json_text(span.call(), max_call_size),
                                 std::uint64_t{span.earlier_tries()} + 1);
  if (!span.label().empty()) text += R"(,"label":)" + json_text(span.label(), max_label_size);
  if (span.map_position() != 0) text += fmt::format(R"(,"item":{})", span.map_position() - 1);
  if (span.task() != 0) text += R"(,"id":)" + id_text(span.task());
  if (span.queued_ns() != 0) text += R"(,"queued_us":)" + thousands(span.queued_ns());
  return text;
}

std::string end_arguments(const Span& span, bool with_error) {
  std::string text = R"("outcome":)" + json_text(span.outcome(), max_outcome_size);
  if (with_error && !span.error().empty()) text += R"(,"error":)" + json_text(span.error(), max_error_size);
  return text;
}

template <class... Arguments>
void add_line(std::string& lines, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  fmt::format_to(std::back_inserter(lines), format, std::forward<Arguments>(arguments)...);
  lines += '\n';
}

}  // namespace

Timeline::Timeline(Time start) : start_ns_{nanoseconds(start)} {
  lines_ = R"({"ph":"M","name":"process_name","pid":1,"tid":1,"args":{"name":"scheduler"}})"
           "\n";
}

std::string Timeline::first_event(std::int64_t unix_time) {
  return fmt::format(R"({{"ph":"i","s":"p","cat":"weft","name":"weft trace","pid":1,"tid":1,"ts":0,)"
                     R"("args":{{"version":{},"started":{}}}}})",
                     format_version, unix_time);
}

std::string Timeline::mark(std::string_view name, Time now) const {
  return fmt::format(R"({{"ph":"i","s":"p","cat":"weft","name":"{}","pid":1,"tid":1,"ts":{}}})", name,
                     thousands(nanoseconds(now) - start_ns_));
}

// Workers.

// Process ids of different nodes may be equal, so the trace has its own.
void Timeline::add_worker(const std::string& name, const std::string& description, const std::string& data_address) {
  const Worker& worker = workers_[name] = {++last_track_, data_address};
  names_by_address_[data_address] = name;
  if (!has_room()) return;
  add_line(lines_, R"({{"ph":"M","name":"process_name","pid":{0},"tid":{0},"args":{{"name":{1}}}}})", worker.pid,
           json_text(description, max_error_size));
}

void Timeline::on_disconnected(const std::string& worker, Time now) {
  if (const auto found = workers_.find(worker); found != workers_.end())
    end_open_spans(found->second, "worker lost", now);
}

void Timeline::remove_worker(const std::string& worker, std::string_view how, Time now) {
  on_disconnected(worker, now);
  const auto entry = workers_.extract(worker);
  if (!entry) return;
  if (const auto name = names_by_address_.find(entry.mapped().data_address);
      name != names_by_address_.end() && name->second == worker)
    names_by_address_.erase(name);
  if (!has_room()) {
    ++counts_.omitted_others;
    return;
  }
  add_line(
      lines_,
      R"({{"ph":"i","s":"p","cat":"weft","name":"worker left","pid":{0},"tid":{0},"ts":{1},"args":{{"how":{2}}}}})",
      entry.mapped().pid, thousands(nanoseconds(now) - start_ns_), json_text(how, max_call_size));
}

// Spans.

void Timeline::add_batch(const std::string& worker, const wire::TraceBatch& batch, Time now) {
  const auto found = workers_.find(worker);
  if (found == workers_.end()) return;
  for (const Span& span : batch.spans()) add_span(found->second, span);
  const wire::TraceOmissions& omissions = batch.omissions();
  counts_.omitted_tasks += omissions.tasks();
  counts_.omitted_failures += omissions.failed_tasks();
  counts_.omitted_others += omissions.others();
  counts_.longest_omitted =
      std::max<Duration>(counts_.longest_omitted, std::chrono::nanoseconds{omissions.longest_ns()});
  write_omissions(now);
}

void Timeline::add_span(Worker& worker, const Span& span) {
  if (span.start_ns() < 0 || span.end_ns() < 0) return;
  worker.latest_ns = std::max({worker.latest_ns, span.start_ns(), span.end_ns()});
  if (span.kind() == Span::FETCH) return write_fetch(worker, span);
  Thread& thread = worker.threads[span.thread()];
  if (span.end_ns() == 0)
    thread.stack.push_back({span});
  else if (span.start_ns() != 0)
    write_span(worker, thread, span);
  else if (!thread.stack.empty())
    end_open_span(worker, thread, span);
}

void Timeline::end_open_span(Worker& worker, Thread& thread, const Span& end) {
  OpenSpan& open = thread.stack.back();
  if (open.state == OpenSpan::State::unwritten) {
    open.start.set_end_ns(end.end_ns());
    open.start.set_outcome(end.outcome());
    open.start.set_error(end.error());
    write_span(worker, thread, open.start);
  } else if (open.state == OpenSpan::State::written) {
    --written_starts_;
    add_line(lines_, R"({{"ph":"E","pid":{},"tid":{},"ts":{}{}}})", worker.pid, thread.tid,
             thousands(end.end_ns() - start_ns_),
             open.start.kind() == Span::TASK ? R"(,"args":{)" + end_arguments(end, has_room()) + "}" : "");
  }
  thread.stack.pop_back();
}

void Timeline::end_open_spans(Worker& worker, std::string_view outcome, Time now) {
  Span end;
  end.set_outcome(std::string{outcome});
  for (auto& [index, thread] : worker.threads) {
    end.set_end_ns(std::max(worker.latest_ns, nanoseconds(now)));
    while (!thread.stack.empty()) {
      end.set_end_ns(end.end_ns() + min_step_ns);
      end_open_span(worker, thread, end);
    }
  }
}

void Timeline::write_starts(Worker& worker, Thread& thread) {
  using State = OpenSpan::State;
  const auto is_handled = [](const OpenSpan& open) { return open.state != State::unwritten; };
  for (auto open = std::ranges::partition_point(thread.stack, is_handled); open != thread.stack.end(); ++open) {
    open->state = write_span(worker, thread, open->start) ? State::written : State::omitted;
    written_starts_ += open->state == State::written;
  }
}

// Returns false if there is no room for the span.
bool Timeline::write_span(const Worker& worker, Thread& thread, const Span& span) {
  if (!admit(span)) return false;
  if (thread.tid == 0) {
    thread.tid = ++last_track_;
    add_line(lines_, R"({{"ph":"M","name":"thread_name","pid":{},"tid":{},"args":{{"name":"thread {}"}}}})", worker.pid,
             thread.tid, span.thread());
  }
  const bool is_task = span.kind() == Span::TASK;
  const bool has_ended = span.end_ns() != 0;
  std::string rest = has_ended ? R"(,"dur":)" + thousands(span.end_ns() - span.start_ns()) : "";
  if (is_task)
    rest += R"(,"args":{)" + start_arguments(span) + (has_ended ? "," + end_arguments(span, true) : "") + "}";
  add_line(lines_, R"({{"ph":"{}","cat":"{}","name":{},"pid":{},"tid":{},"ts":{}{}}})", has_ended ? "X" : "B",
           is_task ? "task" : "wait", name_of(span), worker.pid, thread.tid, thousands(span.start_ns() - start_ns_),
           rest);
  counts_.tasks += is_task;
  return true;
}

// Fetches overlap, which only asynchronous events may.
void Timeline::write_fetch(const Worker& worker, const Span& span) {
  if (!admit(span)) return;
  const auto source = names_by_address_.find(span.source());
  const std::string common = fmt::format(
      R"("cat":"transfer","name":"fetch","id2":{{"local":"{0:#x}"}},"pid":{1},"tid":{1})", ++fetches_, worker.pid);
  add_line(lines_, R"({{"ph":"b",{},"ts":{},"args":{{"id":{},"bytes":{},"source":{},{}}}}})", common,
           thousands(span.start_ns() - start_ns_), id_text(span.task()), span.bytes(),
           json_text(source != names_by_address_.end() ? source->second : span.source(), max_name_size),
           end_arguments(span, false));
  add_line(lines_, R"({{"ph":"e",{},"ts":{}}})", common, thousands(span.end_ns() - start_ns_));
}

// Limits.

bool Timeline::has_room() const {
  return taken_bytes_ + lines_.size() + written_starts_ * end_event_bytes < max_bytes_;
}

// Counts the span as left out if there is no room for it.
bool Timeline::admit(const Span& span) {
  if (has_room()) return true;
  ++(span.kind() == Span::TASK ? counts_.omitted_tasks : counts_.omitted_others);
  counts_.omitted_failures += !span.error().empty() && span.outcome() != "cancelled";
  counts_.longest_omitted =
      std::max<Duration>(counts_.longest_omitted, std::chrono::nanoseconds{span.end_ns() - span.start_ns()});
  return false;
}

// The gaps between these events grow with the run, so a week has about a thousand of them.
void Timeline::write_omissions(Time now) {
  if (counts_.omitted() == omissions_written_ || now < next_omissions_event_) return;
  if (omissions_written_ == 0) add_line(lines_, "{}", mark("sampling begins", now));
  omissions_written_ = counts_.omitted();
  const std::int64_t age_ns = nanoseconds(now) - start_ns_;
  next_omissions_event_ =
      now + std::max<Duration>(std::chrono::milliseconds{250}, std::chrono::nanoseconds{age_ns / 100});
  add_line(lines_,
           R"({{"ph":"C","cat":"weft","name":"left out","pid":1,"tid":1,"ts":{},"args":{{"tasks":{},"others":{}}}}})",
           thousands(age_ns), counts_.omitted_tasks, counts_.omitted_others);
}

std::string Timeline::take_lines(Time now) {
  for (auto& [name, worker] : workers_) {
    for (auto& [index, thread] : worker.threads) write_starts(worker, thread);
  }
  write_omissions(now);
  taken_bytes_ += lines_.size();
  return std::exchange(lines_, {});
}

void Timeline::finish(Time now) {
  for (auto& [name, worker] : workers_) end_open_spans(worker, "unfinished", now);
  next_omissions_event_ = now;
  write_omissions(now);
  add_line(lines_,
           R"({{"ph":"i","s":"p","cat":"weft","name":"end of trace","pid":1,"tid":1,"ts":{},"args":{{"tasks":{},)"
           R"("tasks_left_out":{},"failed_tasks_left_out":{},"others_left_out":{},"longest_left_out_us":{}}}}})",
           thousands(nanoseconds(now) - start_ns_), counts_.tasks, counts_.omitted_tasks, counts_.omitted_failures,
           counts_.omitted_others, thousands(std::chrono::nanoseconds{counts_.longest_omitted}.count()));
}

}  // namespace weft::detail::scheduler
