#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/net/event_loop.hpp"
#include "common/os/process.hpp"
#include "worker/supervisor/output_relay.hpp"
#include "worker/supervisor/scheduler_reporter.hpp"

namespace weft::detail::supervisor {

/// Sends the tail of the workers' output to the scheduler, for the dashboard. A lone line is sent at once, and
/// continuous output is batched over longer and longer intervals.
class OutputForwarder {
 public:
  /// Throws Error.
  OutputForwarder(EventLoop& loop, SchedulerReporter& reporter, const std::vector<std::string>& workers);

  /// Returns the worker's descriptors 1 and 2, for `Command::descriptors`.
  [[nodiscard]] std::map<int, int> descriptors_for(const std::string& worker) const {
    return relay_.descriptors_for(worker);
  }
  /// Returns the variables, together with the one that lets the worker name the tasks that print.
  [[nodiscard]] Environment variables_for(const std::string& worker, Environment variables) const;

  /// Sends the output that has been collected, or tries again later if the connection is down or busy.
  void send();
  /// Waits until the output so far has been relayed, and then has it sent. Call it on any thread but the loop's.
  void flush();
  /// Waits likewise, and returns the end of the worker's standard error since the last call.
  [[nodiscard]] std::string take_errors(const std::string& worker);
  /// Sends all output so far at once, and then the reply to the scheduler's flush request.
  void answer_flush_request();

 private:
  void send_tails();

  EventLoop& loop_;
  SchedulerReporter& reporter_;
  Time last_sent_{};
  Duration interval_{};
  Timer timer_;
  OutputRelay relay_;
};

}  // namespace weft::detail::supervisor
