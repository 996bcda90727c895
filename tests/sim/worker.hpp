#pragma once

#include <deque>
#include <set>

#include "tests/sim/process.hpp"
#include "worker/core/worker_core.hpp"

namespace sim {

/// A worker whose threads are interpreters of scripts, which take one step an event.
class Worker final : public Process, WorkerCore::Host {
 public:
  Worker(Cluster& cluster, PeerId peer, std::size_t seat_number, WorkerCore::Settings settings);
  ~Worker() override;

  [[nodiscard]] Ledger& ledger() override { return core_; }
  [[nodiscard]] WorkerCore& core() { return core_; }
  /// The tasks that its board would show.
  [[nodiscard]] std::vector<WorkerExit::Suspect> suspects() const;
  /// As its data port answers, but at once.
  [[nodiscard]] Result supply(TaskId task);

  /// Over all workers and scenarios, so that a test can tell that these things happen.
  struct Spills {
    std::uint64_t written = 0;
    std::uint64_t read = 0;
    std::uint64_t refused = 0;
    std::uint64_t damaged = 0;
  };
  static Spills& spills();

  const std::size_t seat;
  bool reachable = true;

 private:
  struct Frame {
    Job* job;
    Arguments arguments;
    Script script;
    std::uint64_t number;
    std::size_t next_step = 0;
    std::vector<Cell*> children{};
    std::vector<Cell*> to_absorb{};  // The next is last.
    Cell* to_cancel = nullptr;
    std::optional<Value> being_read{};  // The spilled form of the next to absorb.
    std::unique_ptr<Wait> wait{};
    bool has_met = false;              // Its gang, in mid-course.
    std::optional<Outcome> outcome{};  // While it waits for its gang to end.
  };
  struct Thread final : Strand {
    using Strand::Strand;
    std::vector<Frame> frames;
    std::uint64_t turn = 0;  // An event for an earlier one is outdated.
  };

  [[nodiscard]] Time now() override { return cluster_.now(); }
  [[nodiscard]] const Function* find_function(FunctionId which) override {
    return which == function().id ? &function() : nullptr;
  }
  [[nodiscard]] Strand* new_strand() override { return &threads_.emplace_back(core_); }
  void wake(Strand& strand) override { go_on(static_cast<Thread&>(strand), {}); }
  void after_event() override;
  void write_out(std::vector<Spill> batch) override;
  void prepare_upload(Upload order) override;
  void warn(std::string) override {}
  /// Of the two seats that have a GPU, one lets its tasks overlap.
  [[nodiscard]] bool is_pipelined(const Function&) override { return seat == 0; }

  void measure();
  [[nodiscard]] Duration disk_time();
  [[nodiscard]] std::optional<Value> read(const Value& spilled);
  [[nodiscard]] std::optional<Value> take_value(Thread& thread, Frame& frame, Cell& cell);

  void go_on(Thread& thread, Duration delay);
  void step(Thread& thread);
  Frame& enter(Thread& thread);
  void absorb_next(Thread& thread, Frame& frame);
  void take(Thread& thread, Frame& frame, const Step& step);
  void end_script(Thread& thread, Frame& frame);
  void leave(Thread& thread, Outcome outcome);

  WorkerCore core_;
  std::deque<Thread> threads_;
  std::set<std::uint32_t> setups_done_;
  bool measuring_ = false;
  bool last_write_failed_ = false;
};

}  // namespace sim
