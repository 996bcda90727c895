#pragma once

#include <optional>
#include <vector>

#include "client/session/session.hpp"
#include "transfer/data_server.hpp"
#include "worker/core/worker_core.hpp"
#include "worker/gpu_tasks/worker_card.hpp"
#include "worker/runtime/activity_sampler.hpp"
#include "worker/spill/store.hpp"
#include "worker/spill/trimmer.hpp"
#include "worker/supervisor/board.hpp"

namespace weft::wire {
class WorkerLaunch;
}

namespace weft::detail {

/// A thread that runs tasks.
struct TaskThread final : Strand {
  using Strand::Strand;

  std::shared_ptr<Bell> bell = std::make_shared<Bell>();
  Board::Slot* slot = nullptr;
  TaskPath poller{};  ///< The task that last asked whether a future is done, and since when it has been asking.
  Time polling_since{};
  Board::Slot spare_slot{};  ///< For a thread that finds the board full.
};

/// The threads and sockets around a WorkerCore. A process has at most one, which lasts as long as it does.
class Worker final : private WorkerCore::Host, public Session {
 public:
  /// Serves tasks until the process ends. The calling thread becomes the network thread.
  [[noreturn]] static void serve(FileDescriptor board);

  /// Null outside a worker.
  [[nodiscard]] static Worker* instance();
  /// Null on a thread that is not running a task.
  [[nodiscard]] static Job* current_job();

  [[nodiscard]] const std::string& worker_name() const { return name_; }
  [[nodiscard]] Board& board() const { return board_; }
  [[nodiscard]] Cell* submit(const Function* function, Writer& arguments, const Choices* choices) override;
  void add_setup(const Function& function, Writer& arguments) override;
  bool step_aside() override;
  void note_poll(Cell& cell) override;
  void step_back() override;
  /// For the calling task, which is in a gang. Throws if it is stopped.
  [[nodiscard]] std::vector<Value> meet(Collective::Kind kind, Value value);
  /// For a process that is ending. Safe in a signal handler.
  void remove_spilled_values();

 private:
  Worker(Board& board, const wire::WorkerLaunch& launch);

  // worker.cpp: the network thread.
  void introduce(wire::Hello& hello, const wire::WorkerLaunch& launch);
  [[nodiscard]] std::vector<std::uint64_t> sizes_of(const TaskIds& ids);
  void supply(const TaskIds& ids, const DataServer::Deliver& deliver);
  void on_welcome(PeerId self) override;
  void on_message(const wire::Envelope& envelope, Decoder& decoder) override;
  void on_loss(const SchedulerLink::Loss& loss) override;
  void deliver_when_home(Result result, const DataServer::Deliver& deliver);
  void prepare_upload(Upload order) override;
  [[nodiscard]] bool is_pipelined(const Function& function) override {
    return gpu_task_kind(function.target) == GpuTaskKind::pipelined;
  }
  void expect_on_gpu(FunctionId function, const std::vector<Bytes>& blocks) override;
  void fill_heartbeat(wire::Heartbeat& heartbeat) override;
  void after_tick(Lock& lock) override;
  void open_card(const wire::WorkerLaunch& launch);
  [[noreturn]] void end(Board::Phase phase, const std::string& reason);

  // executor.cpp: the task threads.
  [[nodiscard]] Time now() override { return Clock::now(); }
  [[nodiscard]] const Function* find_function(FunctionId id) override { return function_by_id(id); }
  [[nodiscard]] Strand* new_strand() override;
  void wake(Strand& strand) override;
  void run_thread(TaskThread& thread);
  static void leave_task_thread();
  void run_top_job(Lock& lock, TaskThread& thread);
  [[nodiscard]] Outcome call(Job& job);
  [[noreturn]] void lose_card(const std::string& error);
  void await_turn(Lock& lock, TaskThread& thread, Time deadline = never);
  void run_here(Lock& lock, Cell& cell) override;
  void sleep(Lock& lock, Wait& wait, Time deadline) override;

  // gang.cpp: members of gangs.
  [[nodiscard]] Outcome call_in_gang(Job& job);
  [[nodiscard]] bool attend(Strand& strand, Collective::Kind kind, Value value = {});

  // spilling.cpp: memory and the disk.
  void open_store(const wire::WorkerLaunch& launch);
  void write_out(std::vector<Spill> batch) override;
  [[nodiscard]] std::string spill_place() override { return store_->place().path; }
  void warn(std::string text) override;
  void publish_spillable_bytes();
  void measure_memory();
  void keep_measuring();
  void after_orders(std::uint64_t bytes) override;
  void await_room(Lock& lock, std::uint64_t bytes);
  [[nodiscard]] std::optional<Value> read_or_warn(const Value& spilled);
  [[nodiscard]] std::optional<Value> take_value(Lock& lock, Cell& cell) override;
  void supply_from_disk(std::vector<Result> results, const DataServer::Deliver& deliver);
  void deliver_from_disk(std::vector<Result>& results, const DataServer::Deliver& deliver);

  Board& board_;
  std::string name_;
  WorkerCore& core_;
  std::vector<Board::Slot*> free_slots_;
  std::unique_ptr<WorkerCard> card_;  // Null in a CPU worker.
  std::optional<DataServer> data_server_;
  ActivitySampler sampler_;
  Timer exit_timer_;
  std::optional<Time> exit_deadline_;

  std::uint64_t memory_limit_;
  std::optional<SpillStore> store_;
  Trimmer trimmer_;
  EventLoop writer_;
  EventLoop reader_;
  std::condition_variable_any room_changed_;
  bool orders_paused_ = false;
  std::atomic<Time> next_damage_warning_{};
  // These belong to the network thread.
  bool has_reader_ = false;
  bool measuring_ = false;
  Time measured_at_{};
  Timer measure_timer_{loop_, [this] { measure_memory(); }};
  Timer resume_timer_{loop_, [this] { link_->connection()->pause_reading(false); }};
};

}  // namespace weft::detail
