#include "scheduler/trace/trace_writer.hpp"

#include <fmt/core.h>

#include <atomic>
#include <deque>
#include <future>
#include <optional>
#include <utility>

#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/base/units.hpp"
#include "scheduler/trace/trace_file.hpp"

namespace weft::detail::scheduler {

struct TraceWriter::State {
  explicit State(std::string file_path) : path{std::move(file_path)} {}

  void write_queue(const std::string& failure_event) {
    try {
      for (; !queue.empty(); queue.pop_front()) {
        file.value().append(queue.front());
        backlog -= queue.front().size();
      }
    } catch (const Error& error) {
      if (std::exchange(has_failed, true)) return;
      log::warning("{} The run goes on, and so will the trace if you make room for it.", error.what());
      attempt([&] { file.value().append(failure_event, true); });
    }
  }

  template <class Action>
  static void attempt(Action action) {
    try {
      action();
    } catch (const Error& error) {
      log::debug("{}", error.what());
    }
  }

  const std::string path;
  std::atomic<std::uint64_t> backlog{0};
  // Only the thread uses the rest.
  std::optional<TraceFile> file;
  std::deque<std::string> queue;
  bool has_failed = false;
};

// Even the first write is the thread's, since it blocks the signal that a write past `ulimit -f` brings.
TraceWriter::TraceWriter(const std::string& path, const std::string& first_event)
    : state_{std::make_shared<State>(path)} {
  const auto opening = std::make_shared<std::packaged_task<void()>>([&] { state_->file.emplace(path, first_event); });
  std::future<void> opened = opening->get_future();
  thread_.post([opening] { (*opening)(); });
  try {
    opened.get();
  } catch (const Error& error) {
    throw Error{fmt::format("{} Give --trace or WEFT_TRACE another file.", error.what())};
  }
}

void TraceWriter::write(std::string lines, std::string failure_event) {
  state_->backlog += lines.size();
  thread_.post([state = state_, lines = std::move(lines), failure_event = std::move(failure_event)]() mutable {
    state->queue.push_back(std::move(lines));
    state->write_queue(failure_event);
  });
}

std::uint64_t TraceWriter::backlog() const { return state_->backlog; }

bool TraceWriter::close(Duration timeout) {
  thread_.post([state = state_] {
    State::attempt([&] { state->file.value().trim(); });
    state->file.reset();
  });
  const bool has_answered = thread_.wait(timeout);
  const std::uint64_t missing = backlog();
  if (missing != 0) {
    log::warning("the trace {} lacks its last {}, since its disk {}.", state_->path, format_bytes(missing),
                 has_answered ? "refused them" : "did not answer within " + format_duration(timeout));
  }
  return missing == 0;
}

}  // namespace weft::detail::scheduler
