#pragma once

#include <atomic>
#include <filesystem>

#include "common/net/connection.hpp"
#include "common/protocol/connection_info.hpp"

namespace bench {

/// A real `weft scheduler` on loopback, and a thread that keeps sending it heartbeats to measure its response time.
class SchedulerProcess {
 public:
  SchedulerProcess();
  SchedulerProcess(const SchedulerProcess&) = delete;
  SchedulerProcess& operator=(const SchedulerProcess&) = delete;
  ~SchedulerProcess();

  [[nodiscard]] const weft::detail::ConnectionInfo& connection_info() const { return connection_info_; }
  [[nodiscard]] double cpu_time() const;
  [[nodiscard]] std::uint64_t resident_bytes() const;
  /// The longest response time since the last call, in seconds. It includes the wait behind all other messages.
  [[nodiscard]] double take_slowest_answer() { return slowest_answer_.exchange(0); }

 private:
  void send_probe();

  std::filesystem::path folder_;
  pid_t pid_ = 0;
  weft::detail::ConnectionInfo connection_info_;
  weft::detail::EventLoop loop_;
  weft::detail::Timer timer_{loop_, [this] { send_probe(); }};
  std::shared_ptr<weft::detail::Connection> probe_;
  double probe_sent_at_ = 0;
  std::atomic<double> slowest_answer_{0};
};

}  // namespace bench
