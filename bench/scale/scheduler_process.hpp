#pragma once

#include <atomic>
#include <filesystem>

#include "common/net/connection.hpp"
#include "common/protocol/connection_info.hpp"

namespace bench {

/// A real `weft scheduler` on loopback, and a thread that keeps asking it for a sign of life.
class SchedulerProcess {
 public:
  SchedulerProcess();
  SchedulerProcess(const SchedulerProcess&) = delete;
  SchedulerProcess& operator=(const SchedulerProcess&) = delete;
  ~SchedulerProcess();

  [[nodiscard]] const weft::detail::ConnectionInfo& contact() const { return contact_; }
  [[nodiscard]] double cpu_time() const;
  [[nodiscard]] std::uint64_t resident_bytes() const;
  /// The longest that an answer has taken since the last call, in seconds. It stands in line with all other messages.
  [[nodiscard]] double take_slowest_answer() { return slowest_answer_.exchange(0); }

 private:
  void ask();

  std::filesystem::path folder_;
  pid_t pid_ = 0;
  weft::detail::ConnectionInfo contact_;
  weft::detail::EventLoop loop_;
  weft::detail::Timer timer_{loop_, [this] { ask(); }};
  std::shared_ptr<weft::detail::Connection> probe_;
  double asked_ = 0;
  std::atomic<double> slowest_answer_{0};
};

}  // namespace bench
