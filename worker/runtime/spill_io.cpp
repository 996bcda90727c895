#include "worker/runtime/spill_io.hpp"

#include <wire.pb.h>

#include <algorithm>
#include <utility>

#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/memory/pages.hpp"
#include "common/memory/spilled_value.hpp"
#include "common/os/process.hpp"

namespace weft::detail::worker {
namespace {

using namespace std::chrono_literals;

// Memory is measured as often as a task that allocates at this rate could use up what is left, within these bounds.
constexpr double max_growth_bytes_per_second = 8e9;
constexpr Duration min_measuring_interval = 10ms;
constexpr Duration max_measuring_interval = 100ms;
// A thread that waits for memory checks again this often, since a dropped future makes room without a notification.
constexpr Duration room_poll_interval = 50ms;
constexpr Duration damage_warning_interval = 10s;
// The reader thread passes values to the network thread in batches of about this size.
constexpr std::uint64_t read_batch_bytes = std::uint64_t{1} << 20;

}  // namespace

SpillIo::SpillIo(Session& session, WorkerCore& core, ProcessHooks& process, const wire::WorkerLaunch& launch)
    : session_{session},
      core_{core},
      process_{process},
      worker_name_{launch.spec().name()},
      memory_limit_{launch.spec().capacity().memory()},
      trimmer_{memory_limit_, launch.spec().capacity().cpus()} {}

void SpillIo::start(const wire::WorkerLaunch& launch) {
  const spill::LocalDirectory place = launch.local_directory().empty()
                                          ? spill::default_local_directory(current_environment())
                                          : spill::given_local_directory(launch.local_directory());
  log::write(
      place.is_poor ? log::Level::warning : log::Level::info,
      place.path.empty()
          ? fmt::format("worker {} cannot spill values, because {}. Set --local-directory.", worker_name_, place.why)
          : fmt::format("worker {} will spill values under {} ({})", worker_name_, place.path, place.why));

  if (memory_limit_ != 0) limit_page_cache(std::min(memory_limit_ / 8, std::uint64_t{1} << 30));
  control_block_.local_directory.append(place.path);
  store_.emplace(
      place, [this] { writer_.post([this] { store_->reclaim(); }); }, ", or raise --memory-limit");
  writer_.start_thread("weft-spill");
  writer_.post([this] {
    if (const int swept = spill::remove_stale_folders(directory()); swept != 0)
      log::info("worker {} has removed the spilled values of {} dead workers", worker_name_, swept);
  });
  measure();
}

void SpillIo::close() {
  writer_.stop();
  reader_.stop();
  store_->remove_files();
}

void SpillIo::write(std::vector<SpillItem> batch) {
  writer_.post([this, batch = std::move(batch)]() mutable {
    control_block_.has_spilled = 1;
    store_->reclaim();
    const std::string error = store_->write(batch);
    const Session::Lock lock{session_};
    core_.on_written(std::move(batch), error);
    publish_spillable_bytes();
    io_done_.notify_all();
    if (std::exchange(orders_paused_, false)) session_.loop().post([this] { resume_orders_timer_.set(Time{}); });
  });
}

// The supervisor does not kill a worker for memory that the worker can still spill.
void SpillIo::publish_spillable_bytes() {
  const MemoryUse use = core_.memory_use();
  control_block_.spillable_bytes = use.can_spill ? use.values : 0;
}

void SpillIo::measure() {
  // The lock keeps the process from gaining or losing a value between the measurement and its use.
  Session::Lock lock{session_};
  const std::uint64_t resident = process_.memory_used(core_.memory_use().values);
  core_.on_measured(resident);
  publish_spillable_bytes();
  const MemoryUse use = core_.memory_use();
  lock.unlock();

  measured_at_ = Clock::now();
  if (resident > memory_limit_ / 10 * 8) clear_page_cache();
  if (trimmer_.is_due(use, measured_at_)) writer_.post([this] { trimmer_.trim(); });
  measuring_ = use.changing || trimmer_.is_waiting();
  const Duration until_full =
      from_seconds((static_cast<double>(memory_limit_) - static_cast<double>(resident)) / max_growth_bytes_per_second);
  if (measuring_) measure_timer_.set(std::clamp(until_full, min_measuring_interval, max_measuring_interval));
}

void SpillIo::resume_measuring() {
  if (!std::exchange(measuring_, true)) measure_timer_.set(measured_at_ + min_measuring_interval);
}

// This is the only backpressure on scattered data. The pause is short, since the scheduler's heartbeats arrive on the
// same connection.
void SpillIo::throttle_orders() {
  Session::Lock lock{session_};
  if (core_.make_room(0)) return;
  orders_paused_ = true;
  lock.unlock();
  session_.link().connection()->pause_reading(true);
  resume_orders_timer_.set(std::min<Duration>(session_.link().ttl() / 10, 1s));
}

void SpillIo::await_room(Session::Lock& lock, const LocalTask* task) {
  while (!core_.make_room(0) && (task == nullptr || !task->stopped())) io_done_.wait_for(lock, room_poll_interval);
}

std::optional<Value> SpillIo::read(const Value& spilled) {
  try {
    return read_back(spilled);
  } catch (const Error& error) {
    // Warnings are rate-limited, since one damaged file may hold thousands of values.
    if (const Time now = Clock::now(); now >= next_damage_warning_.load()) {
      next_damage_warning_ = now + damage_warning_interval;
      log::warning(
          "worker {} has lost a value, which will be fetched or computed again if it can be: {}. Check that "
          "disk, and that nothing cleans the folder.",
          worker_name_, error.what());
    }
    return std::nullopt;
  }
}

std::optional<Value> SpillIo::load_value(Session::Lock& lock, FutureState& future, LocalTask* task) {
  while (future.has_value()) {
    if (std::optional<Value> value = core_.use(future)) return value;
    const std::optional<Value> spilled = core_.begin_read(future, task);
    if (!spilled) {
      if (task != nullptr && task->stopped()) raise(*task->stop_reason);
      io_done_.wait_for(lock, room_poll_interval);
      continue;
    }
    std::optional<Value> value;
    std::exception_ptr thrown;
    lock.unlock();
    try {
      value = read(*spilled);
    } catch (...) {
      thrown = std::current_exception();  // Memory has run out, which does not make the file unreadable.
    }
    lock.lock();
    core_.end_read(future, *spilled, value);
    io_done_.notify_all();
    if (thrown) std::rethrow_exception(thrown);
    if (value) return value;
    core_.on_unreadable(future.id, *spilled);
  }
  return std::nullopt;
}

// The values are not kept in memory, or serving them would push out those that this worker's own tasks use.
void SpillIo::read_async(std::vector<Result> results, std::function<void(std::vector<Result>&)> done) {
  if (!std::exchange(reader_started_, true)) reader_.start_thread("weft-unspill");
  reader_.post([this, results = std::move(results), done = std::move(done)]() mutable {
    std::vector<Result> batch;
    std::uint64_t bytes = 0;
    for (Result& result : results) {
      const bool is_last = &result == &results.back();
      if (std::optional<Value> value = read(result.value)) result.value = std::move(*value);
      bytes += batch.emplace_back(std::move(result)).value.size();
      if (bytes < read_batch_bytes && !is_last) continue;
      session_.loop().post([batch = std::exchange(batch, {}), done]() mutable { done(batch); });
      bytes = 0;
    }
  });
}

}  // namespace weft::detail::worker
