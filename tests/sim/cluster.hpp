#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/protocol/codec.hpp"
#include "scheduler/core/scheduler_core.hpp"
#include "tests/sim/oracle.hpp"
#include "tests/sim/payload_disk.hpp"
#include "tests/sim/script.hpp"
#include "tests/sim/store.hpp"

namespace sim {

class Process;
class Client;
class SharingClient;
class Worker;

/// The real cores, on a simulated clock and network. One number fixes the tasks, the delays and the faults.
/// Every event is followed by a check of the invariants of the core that it reached. A violation throws.
class Cluster {
 public:
  static constexpr FunctionId function_id{1};  ///< Of the one function that all tasks of graphs have.

  Cluster(std::uint64_t scenario, bool with_faults, Store& store);
  ~Cluster();

  /// Adds clients whose programs use actors and primitives beside the graph, and more faults. It must precede `run`.
  void add_shared_state();
  /// Runs through the faults until the client has every answer, compares them with the serial ones, drops all futures,
  /// and checks that nothing is remembered. Throws std::runtime_error if any of that fails or hangs.
  void run();

  [[nodiscard]] std::uint64_t tasks_finished() const { return scheduler_.counts().finished; }
  [[nodiscard]] std::size_t deaths() const { return deaths_; }
  [[nodiscard]] std::size_t payloads_read() const { return disk_.reads; }
  [[nodiscard]] std::size_t borrowers() const { return borrowers_; }
  [[nodiscard]] std::size_t saturations() const { return saturations_; }
  [[nodiscard]] std::uint64_t results_reused() const { return scheduler_.durable_counts().reused; }

  /// Sums over all scenarios so far.
  struct PlanTotals {
    std::size_t planned = 0;
    std::size_t pushes_used = 0;  ///< Pushes that came before the scheduler's word of the same result.
    std::size_t returned =
        0;                 ///< Planned tasks that were stolen, withdrawn, or returned by a stalled or draining worker.
    std::size_t lost = 0;  ///< Planned tasks whose worker died.
  };
  [[nodiscard]] static PlanTotals& plan_totals();

  // For the processes.
  void after(Duration delay, std::function<void()> event);
  [[nodiscard]] Time now() const { return now_; }
  [[nodiscard]] Duration latency();
  void count_call() { ++calls_; }
  void send_report(Process& sender, const Report& report);
  [[nodiscard]] Orders& decode_orders(const FrameParts& frame);
  /// Null if the worker is dead, or its data port cannot be reached.
  [[nodiscard]] Worker* worker_at(const std::string& address);
  void kill(Worker& worker, const WorkerExit& worker_exit);
  /// Ends a worker that has drained, or that asks to be replaced.
  void dismiss(Worker& worker);
  /// Whether a fault has happened that excuses the loss of a value which has lineage.
  [[nodiscard]] bool data_may_be_lost() const;
  /// Whether a value that has lineage may yet be lost, or has been.
  [[nodiscard]] bool lineage_is_at_risk() const { return store_.faulty && (small_lineage_budget_ || disk_.faulty); }
  /// Differs between the runs of one scenario that share a checkpoint.
  [[nodiscard]] std::uint64_t run_number() const { return store_.runs; }
  /// Runs an event in the scheduler, and arranges for a pass to follow.
  void on_scheduler(const std::function<void()>& event);

  Random random;
  Features features;
  Oracle oracle{now_};

 private:
  void start_worker(std::size_t index);
  void start_client(std::shared_ptr<Client>& place);
  void plan_fault();
  void kill_client(const std::shared_ptr<Process>& client);
  void kill_later(const Worker& worker, Duration delay);
  void drain(const Worker& worker);
  [[nodiscard]] Worker* random_worker();

  void pass();
  void tick();
  void run_until(const char* goal, const std::function<bool()>& reached);
  void parse(const FrameParts& frame);

  Time now_{std::chrono::hours{1}};
  std::multimap<Time, std::function<void()>> events_;
  Duration usual_latency_;
  bool small_lineage_budget_;
  scheduler::SchedulerCore scheduler_;
  Store& store_;
  PayloadDisk disk_;
  Encoder encoder_;
  Decoder decoder_;
  std::vector<scheduler::WorkerProfile> profiles_;
  std::vector<std::shared_ptr<Worker>> workers_;  // Parallel to `profiles_`. Null while a worker is being restarted.
  std::map<PeerId, std::shared_ptr<Process>> processes_;
  std::shared_ptr<Client> client_;
  std::shared_ptr<Client> client_to_kill_;                       // A second client, which a fault may kill.
  std::vector<std::shared_ptr<SharingClient>> sharing_clients_;  // A fault may kill any but the first.
  std::uint64_t calls_ = 0;                                      // Of the tasks' function, by clients and by tasks.
  std::size_t deaths_ = 0;
  std::map<TaskId, PeerId> planned_;  // The planned tasks that are on workers.
  std::size_t drains_ = 0;
  std::size_t borrowers_ = 0;
  std::size_t saturations_ = 0;  // Reports from saturated workers.
  bool has_missed_value_ = false;
  bool pass_due_ = false;
};

}  // namespace sim
