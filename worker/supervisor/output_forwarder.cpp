#include "worker/supervisor/output_forwarder.hpp"

#include <algorithm>
#include <utility>

#include "worker/supervisor/output_frames.hpp"

namespace weft::detail::supervisor {
namespace {

constexpr Duration min_interval = std::chrono::milliseconds{10};
constexpr Duration max_interval = std::chrono::seconds{1};
// How long `flush` waits for a reader of this process's output that accepts nothing.
constexpr Duration flush_timeout = std::chrono::milliseconds{300};
// The same for a flush request, for which the scheduler itself waits only briefly.
constexpr Duration flush_request_timeout = std::chrono::milliseconds{100};

}  // namespace

OutputForwarder::OutputForwarder(EventLoop& loop, SchedulerReporter& reporter, const std::vector<std::string>& workers)
    : loop_{loop}, reporter_{reporter}, timer_{loop, [this] { send(); }}, relay_{workers, [this] {
                                                                                   loop_.post([this] {
                                                                                     timer_.set(last_sent_ + interval_);
                                                                                   });
                                                                                 }} {}

Environment OutputForwarder::variables_for(const std::string& worker, Environment variables) const {
  variables[output_pipes_variable] = relay_.pipes_of(worker);
  return variables;
}

void OutputForwarder::send() {
  const Time now = Clock::now();
  if (!reporter_.is_idle()) return timer_.set(now + max_interval);
  const bool was_quiet = now - std::exchange(last_sent_, now) > 2 * max_interval;
  interval_ = was_quiet ? min_interval : std::clamp(2 * interval_, min_interval, max_interval);
  send_tails();
}

void OutputForwarder::send_tails() {
  for (const auto& [worker, tail] : relay_.take()) reporter_.report_output(worker, tail);
}

void OutputForwarder::answer_flush_request() {
  relay_.flush(flush_request_timeout);
  send_tails();
  reporter_.report_flushed();
}

std::string OutputForwarder::take_errors(const std::string& worker) {
  relay_.flush(flush_timeout);
  return relay_.take_errors(worker);
}

void OutputForwarder::flush() {
  relay_.flush(flush_timeout);
  loop_.post([this] { send(); });
}

}  // namespace weft::detail::supervisor
