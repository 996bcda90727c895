#pragma once

#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/protocol/scheduler_link.hpp"
#include "common/protocol/task_policy.hpp"
#include "worker/gpu/placement/placement.hpp"
#include "worker/gpu/discovery/probe.hpp"
#include "worker/supervisor/output_relay.hpp"
#include "worker/supervisor/worker_process.hpp"

namespace weft::wire {
class Control;
class Gpu;
}  // namespace weft::wire

namespace weft::detail::supervisor {

/// A place for one worker, which outlasts the processes that fill it.
struct SeatPlan {
  std::string name;
  ResourceSet capacity;
  Environment variables{};  ///< On top of the supervisor's.
  gpu::CpuPlacement place{};
  std::optional<gpu::GpuInfo> gpu{};
};

void describe_card(const gpu::GpuInfo& gpu, wire::Gpu& out);

/// Keeps the workers of some seats running, and tells the scheduler how each one died. It runs no task's code.
class Supervisor {
 public:
  struct Settings {
    ConnectOptions destination;
    std::vector<SeatPlan> seats;
    std::shared_ptr<const Program> program{};  ///< Null: that of the client whose turn it is.
    std::string data_host{};
    PortRange data_ports{};
    bool enforce_memory_limit = false;
    std::string local_directory{};  ///< Where its workers spill.
    std::string protocol{};         ///< "auto", "tcp" or "ucx".
    /// The scheduler is part of this launch, so there will be no other to wait for once it has gone.
    bool ends_with_scheduler = false;
    std::string job{};
    Duration start_limit = forever;  ///< For a process to reach weft::init.
    Duration drain_limit = std::chrono::minutes{5};
    gpu::Prober prober{};
    std::uint64_t device_memory_limit = 0;
    std::vector<gpu::Quarantine> quarantined{};  ///< The scheduler is told of each.
    std::shared_ptr<const void> claims{};        ///< Keeps other ranks off the seats' GPUs.
    /// Why there are no seats. It ends with this failure once it has told the scheduler of the quarantines.
    std::string refusal{};
  };

  struct Handlers {
    /// Every worker has ended. `failure` is empty if nothing is wrong.
    std::function<void(const std::string& failure)> ended;
    /// It has given up on one worker.
    std::function<void(const std::string& why)> seat_lost{};
  };

  Supervisor(EventLoop& loop, Settings settings, Handlers handlers);
  ~Supervisor();

  /// The workers start no more roots, hand over their values and end. Those that are left after `limit` are killed.
  void drain(const std::string& why, Duration limit);
  /// Drains `margin` before `deadline`. A job's own deadline does not count if the scheduler shares it, since then no
  /// worker would come after.
  void set_deadline(Time deadline, Duration margin, bool is_the_jobs);
  /// Kills the workers.
  void stop();
  /// Passes on what the workers have written so far, and sends it to the dashboard. Any other thread may call it.
  void flush_output();

 private:
  /// A death that is not reported until it is known whether the GPU was to blame.
  struct Inquest {
    pid_t pid;
    WorkerProcess::Ending ending;
    std::future<gpu::Health> health;
  };

  struct Seat {
    SeatPlan plan;
    std::unique_ptr<WorkerProcess> process{};
    Time started{};
    Time not_before{};
    int failed_starts = 0;
    bool warned_of_slow_start = false;
    bool closed = false;
    std::optional<Inquest> inquest{};
  };

  void connect();
  void introduce(wire::Hello& hello) const;
  void obey(const wire::Control& directive);
  void on_loss(const SchedulerLink::Loss& loss);
  void fill_seats();
  void start(Seat& seat);
  void on_ended(Seat& seat, const WorkerProcess::Ending& ending);
  void bury(Seat& seat, pid_t pid, const WorkerProcess::Ending& ending);
  [[nodiscard]] std::string why_given_up(const Seat& seat, const WorkerProcess::Ending& ending) const;
  void close_seat(Seat& seat, const std::string& failure);
  void send_closure(const Seat& seat, const std::string& failure);
  void send_worker_exit(const Seat& seat, pid_t pid, const WorkerExit& exit);
  void watch();
  void wind_down(const std::string& failure, Duration limit);
  void end_if_done();

  // memory.cpp
  static void check_memory(const Seat& seat);
  void note_spills(const Seat& seat);
  void sweep_spills();

  // output.cpp
  void relay_output();
  void send_output();

  // GPUs.cpp
  void open_inquest(Seat& seat, pid_t pid, const WorkerProcess::Ending& ending);
  void close_inquest(Seat& seat);
  void send_quarantine(const gpu::Quarantine& quarantine);

  EventLoop& loop_;
  Settings settings_;
  Handlers handlers_;
  std::uint64_t key_;
  std::shared_ptr<const Program> program_;
  std::uint64_t run_ = 0;  // The run that is being followed, unless a worker has failed to start for it.
  std::unique_ptr<SchedulerLink> link_;
  bool connected_ = false;
  bool shares_job_with_scheduler_ = false;
  struct Deadline {
    Time at;
    Duration margin;
    bool is_the_jobs;
  };
  std::vector<Deadline> deadlines_;
  std::optional<Time> kill_at_;  // Set once it is ending.
  bool ended_ = false;
  std::string failure_;
  Timer watch_timer_;
  Timer reconnect_timer_;
  Timer output_timer_;
  Time output_sent_{};
  Duration output_pause_{};
  std::set<std::string> spill_places_;
  std::optional<OutputRelay> output_;  // It outlasts the workers, to pass on the last that they write.
  std::deque<Seat> seats_;
};

}  // namespace weft::detail::supervisor
