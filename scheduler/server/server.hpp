#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "common/net/acceptor.hpp"
#include "common/protocol/codec.hpp"
#include "common/protocol/connection_info.hpp"
#include "scheduler/cluster/cluster_core.hpp"
#include "scheduler/core/scheduler_core.hpp"
#include "scheduler/server/checkpoint_bridge.hpp"
#include "scheduler/server/connection_table.hpp"
#include "scheduler/server/executable_table.hpp"
#include "scheduler/server/final_flush.hpp"
#include "scheduler/server/order_sender.hpp"
#include "scheduler/server/payload_disk.hpp"
#include "scheduler/server/settings.hpp"
#include "scheduler/status/failure_logger.hpp"
#include "scheduler/status/status_recorder.hpp"
#include "scheduler/status/status_service.hpp"

namespace weft::detail::scheduler {

class TraceService;

/// The I/O shell around SchedulerCore and ClusterCore. It listens, reads the clock, turns frames and timers into their
/// events, and carries out their commands. Scheduler documents the public methods.
class Server {
 public:
  Server(EventLoop& loop, ServerSettings settings, std::function<void()> ended);
  ~Server();

  [[nodiscard]] const ConnectionInfo& connection_info() const { return connection_info_; }
  [[nodiscard]] const std::string& report_file() const { return status_.report_file(); }
  void shutdown(const RunEnding& ending);
  void save(const RunEnding& ending, std::function<void()> done);
  /// Calls `done` once the large results that are on their way to the checkpoint are saved, or have timed out.
  void after_saves(std::function<void()> done);
  /// Calls `done` once the report is written and those who watch have the run's last status.
  void conclude(const RunEnding& ending, std::function<void()> done);

  [[nodiscard]] WorkerDemand demand(std::size_t pool);
  void set_autoscaler_status(AutoscalerStatus status);
  void retire_job(const std::string& job);
  void warn(const std::string& text);

 private:
  void listen();
  void open_dashboard();
  void open_trace();

  void on_opened(MemberId id, std::shared_ptr<Connection> connection);
  void on_frame(MemberId id, Frame frame);
  void on_heartbeat(Member& sender, const wire::Heartbeat& heartbeat, Time now);
  void on_request(Member& sender, const wire::Envelope& envelope, Time now);
  void on_drained(MemberId id);
  void on_closed(MemberId id, const Connection::Ending& ending);

  void request_pass();
  void pass();
  void write_payloads();
  void tick();

  /// Carries out the commands of ClusterCore. It follows every event that may have made some.
  void run_commands();
  void send_reply(MemberId id, wire::Reply reply);
  void send_program(SendProgram& command);
  void warn_user(const std::string& text);

  /// Calls `done` once the members have sent the activity and output that they hold, or at once if nobody will look.
  void after_flush(std::function<void()> done);
  void stop(const RunEnding& ending);
  void await_closed_connections();

  EventLoop& loop_;
  ServerSettings settings_;
  std::function<void()> ended_;
  ConnectionInfo connection_info_;

  PayloadDisk disk_{loop_, settings_.local_directory};
  SchedulerCore core_;
  ClusterCore cluster_;
  CheckpointBridge checkpoint_;
  ExecutableTable executables_{loop_};
  ConnectionTable connections_;
  OrderSender orders_{core_, cluster_.membership(), connections_, checkpoint_, disk_, [this] { request_pass(); }};
  StatusRecorder recorder_;
  TaskStatus task_status_{core_, recorder_.history().started};
  StatusService status_;
  FailureLogger failure_logger_;
  FinalFlush final_flush_;
  std::unique_ptr<TraceService> trace_;  // Null without a trace, and once it is closed.
  Decoder decoder_;

  Duration tick_interval_;
  Duration idle_for_{};  // Since the last report or pending task, counted in tick intervals.
  bool pass_requested_ = false;
  bool stopping_ = false;
  Timer tick_timer_;
  std::optional<Acceptor> acceptor_;
};

}  // namespace weft::detail::scheduler
