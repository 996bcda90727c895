#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "client/session/future_table.hpp"
#include "client/session/outbox.hpp"
#include "common/memory/spilled_value.hpp"

namespace weft::detail::worker {

struct TaskThread;

/// The clock, threads, disk and GPU as a worker's core sees them. Worker implements it for real, and the simulator
/// and the unit tests imitate it. Every method is called under the session's lock, and must not block.
class Host {
 public:
  [[nodiscard]] virtual Time now() = 0;
  /// Converts the present time to the clock for tasks' time limits, which may stand still in a debugger.
  [[nodiscard]] virtual Time running_time(Time now) { return now; }
  /// Null if this program has no such function.
  [[nodiscard]] virtual const Function* find_function(FunctionId id) = 0;
  /// Creates an idle task thread. Returns null if the system refuses.
  [[nodiscard]] virtual TaskThread* create_thread() = 0;
  /// The thread's state has become `running`, with a new task or one that resumes.
  virtual void wake(TaskThread& thread) = 0;
  /// Starts to write the values to disk. The host calls `WorkerCore::on_written` afterwards.
  virtual void write_to_disk(std::vector<SpillItem> batch) = 0;
  /// Where values are spilled, for messages.
  [[nodiscard]] virtual std::string spill_directory() { return "its spill folder"; }
  /// Starts to bring a value from disk or GPU into memory. The host calls `WorkerCore::upload` afterwards.
  virtual void prepare_upload(Upload order) = 0;
  /// A result will be pushed to the data port at this address. It is called on the thread that receives orders.
  virtual void prepare_push(const std::string& /*address*/) {}
  /// Sends a result to another worker. It may be dropped, since the scheduler delivers it too.
  virtual void push(const std::string& /*address*/, TaskId, const Bytes& /*value*/) {}
  /// Whether tasks of this function may share the GPU with each other.
  [[nodiscard]] virtual bool is_pipelined(const Function&) { return false; }
  /// A task of this function is next in line for the GPU, and these are the blocks of its inputs.
  virtual void prefetch_to_gpu(FunctionId, const std::vector<Bytes>&) {}
  virtual void warn(std::string text) = 0;

 protected:
  ~Host() = default;
};

struct CoreSettings {
  std::string name;
  std::uint32_t slots = 1;
  /// The worker starts no root task while this many threads are parked on futures.
  std::size_t max_parked = 32 + 2 * std::size_t{slots};
  /// The worker starts no root task while this many threads have a task.
  std::size_t max_threads = 2048 + std::size_t{slots};
  std::uint64_t memory_limit = 0;  ///< In bytes. Zero means no limit.
  /// How many task threads the worker may have before it endangers the other processes under the same `ulimit -u`.
  std::size_t thread_budget = 4096;
  /// The worker is saturated while this many threads are parked. See ThreadLimiter.
  std::size_t max_waiting = std::max(max_parked, std::min<std::size_t>(thread_budget / 2, 256));
  /// Whether the worker can exit and start again, to be rid of a task that will not stop.
  bool is_replaceable = true;
};

/// What every component of a worker's core may use. WorkerCore owns it, and is the only writer of its fields.
struct Context {
  Host& host;
  client::FutureTable& futures;
  client::Outbox& outbox;
  CoreSettings settings;
  std::uint64_t tick_count = 0;
  Time tick_time{};   ///< The time of the latest tick, which is cheaper to read than the clock.
  Time event_time{};  ///< The time of the current event, if the clock has been read for it. Otherwise zero.
};

}  // namespace weft::detail::worker
