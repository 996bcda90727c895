#pragma once

#include <wire.pb.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/net/event_loop.hpp"
#include "scheduler/cluster/member.hpp"
#include "scheduler/dashboard/dashboard.hpp"
#include "scheduler/status/run_ending.hpp"
#include "scheduler/status/snapshot.hpp"
#include "scheduler/status/status_recorder.hpp"

namespace weft::detail::scheduler {

/// Publishes the status in three ways: as replies to status requests, through the dashboard, and as a report file. It
/// is used on the scheduler's thread, and leaves the slow serialization of replies to a thread of its own.
class StatusService {
 public:
  /// All are called on the scheduler's thread.
  struct Handlers {
    std::function<dashboard::Snapshot(const StatusLinks&)> snapshot;
    std::function<void(MemberId, const wire::Envelope&)> send;
    /// Null if no worker has that name.
    std::function<const Member*(const std::string&)> find_worker{};
  };

  /// An empty `report_file` means no report.
  StatusService(EventLoop& loop, StatusRecorder& recorder, const std::string& report_file, Handlers handlers);

  /// Returns the port. Throws Error if the dashboard cannot listen.
  std::uint16_t open_dashboard(const dashboard::Dashboard::Settings& settings);
  /// Logs how to reach the dashboard, if there is one.
  void announce_dashboard() const;
  [[nodiscard]] const StatusLinks& links() const { return links_; }

  /// Replies later. Throws ProtocolError if too many requests are waiting.
  void request(const Member& member, std::uint64_t request_number);
  void on_closed(MemberId member) { watchers_.erase(member); }
  void on_profile(const Member& worker, const std::string& samples);
  /// Leaves the waiting requests unanswered.
  void stop_answering() { waiting_.clear(); }

  /// Whether `conclude` would have anyone to tell: a report, an open page or `weft status --watch`.
  [[nodiscard]] bool has_audience() const;
  /// Publishes the last status, with how the run has ended, to all of those. Later calls do nothing. A report that
  /// cannot be written is logged.
  void conclude(const RunEnding& ending);
  /// Absolute, or empty.
  [[nodiscard]] const std::string& report_file() const { return report_file_; }

 private:
  struct Requester {
    MemberId member;
    std::uint64_t request_number;
  };

  [[nodiscard]] dashboard::Snapshot snapshot();
  void answer_waiting();
  [[nodiscard]] bool start_profile(const std::string& worker, Duration duration) const;
  void write_report(const dashboard::Json& status) const;

  EventLoop& loop_;
  StatusRecorder& recorder_;
  std::string report_file_;
  Handlers handlers_;

  StatusLinks links_;
  std::optional<dashboard::Dashboard> dashboard_;
  std::vector<Requester> waiting_;
  std::map<MemberId, Time> watchers_;  // The commands that have asked lately, and until when each is expected again.
  bool serializing_ = false;
  bool concluded_ = false;
  std::optional<EventLoop> status_thread_;  // Started by the first request.
};

}  // namespace weft::detail::scheduler
