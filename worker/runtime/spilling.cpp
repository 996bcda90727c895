// The part of Worker that measures its memory, and carries values to disk and back as its core directs.
// One thread writes. A task reads on its own thread, and another thread reads for other processes.

#include <wire.pb.h>

#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/memory/pages.hpp"
#include "worker/core/spilled.hpp"
#include "worker/runtime/worker.hpp"

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

// Memory is measured as often as a task, at this pace, could use up what is left, within these bounds.
constexpr double fastest_growth_per_second = 8e9;
constexpr Duration min_measuring_interval = 10ms;
constexpr Duration max_measuring_interval = 100ms;
// A thread that waits for memory also looks for itself, since dropped futures make room too.
constexpr Duration longest_doze = 50ms;
constexpr Duration time_between_warnings = 10s;
constexpr std::uint64_t bytes_per_hand_over = std::uint64_t{1} << 20;

}  // namespace

void Worker::open_store(const wire::WorkerLaunch& launch) {
  SpillPlace place;
  try {
    place = launch.local_directory().empty() ? default_spill_place(current_environment())
                                             : given_spill_place(launch.local_directory());
  } catch (const Error& error) {
    end(Board::Phase::ends_refused, error.what());
  }
  log::write(place.is_poor ? log::Level::warning : log::Level::info,
             place.path.empty()
                 ? fmt::format("worker {} cannot spill values, because {}. Set --local-directory.", name_, place.why)
                 : fmt::format("worker {} will spill values under {} ({})", name_, place.path, place.why));

  if (memory_limit_ != 0) limit_page_cache(std::min(memory_limit_ / 8, std::uint64_t{1} << 30));
  board_.spill_place.append(place.path);
  store_.emplace(place, [this] { writer_.post([this] { store_->tidy(); }); });
  writer_.start_thread("weft-spill");
  writer_.post([this] {
    if (const int swept = sweep_spill_folders(store_->place().path); swept != 0)
      log::info("worker {} has removed the spilled values of {} dead workers", name_, swept);
  });
  measure_memory();
}

void Worker::remove_spilled_values() {
  if (store_) store_->remove_files();
}

void Worker::write_out(std::vector<Spill> batch) {
  writer_.post([this, batch = std::move(batch)]() mutable {
    board_.has_spilled = 1;
    store_->tidy();
    const std::string trouble = store_->write(batch);
    const Lock lock{*this};
    core_.written(std::move(batch), trouble);
    publish_spillable_bytes();
    room_changed_.notify_all();
    if (std::exchange(orders_paused_, false)) loop_.post([this] { resume_timer_.set(Time{}); });
  });
}

void Worker::warn(std::string text) {
  loop_.post([text = std::move(text)] { log::warning("{}", text); });
}

void Worker::publish_spillable_bytes() {
  const MemoryUse use = core_.memory_use();
  board_.spillable_bytes = use.can_spill ? use.values : 0;
}

// Under the lock, the process cannot gain or lose a value between the measurement and its use.
void Worker::measure_memory() {
  Lock lock{*this};
  const std::uint64_t resident = resident_bytes(::getpid()) + board_.command_bytes;
  core_.measured(resident);
  publish_spillable_bytes();
  const MemoryUse use = core_.memory_use();
  lock.unlock();

  measured_at_ = Clock::now();
  if (resident > memory_limit_ / 10 * 8) clear_page_cache();
  if (trimmer_.is_due(use, measured_at_)) writer_.post([this] { trimmer_.trim(); });
  measuring_ = use.changing || trimmer_.is_waiting();
  const Duration until_full =
      from_seconds((static_cast<double>(memory_limit_) - static_cast<double>(resident)) / fastest_growth_per_second);
  if (measuring_) measure_timer_.set(std::clamp(until_full, min_measuring_interval, max_measuring_interval));
}

void Worker::keep_measuring() {
  if (!std::exchange(measuring_, true)) measure_timer_.set(measured_at_ + min_measuring_interval);
}

// Nothing else pushes back on scattered data. The pause is short, since the scheduler's heartbeats come the same way.
void Worker::after_orders(std::uint64_t bytes) {
  if (bytes < Value::block_threshold) return;
  Lock lock{*this};
  if (core_.make_room(0)) return;
  orders_paused_ = true;
  lock.unlock();
  link_->connection()->pause_reading(true);
  resume_timer_.set(std::min<Duration>(link_->ttl() / 10, 1s));
}

void Worker::await_room(Lock& lock, std::uint64_t bytes) {
  const Job* job = current_job();
  while (!core_.make_room(bytes) && (job == nullptr || !job->stopped())) room_changed_.wait_for(lock, longest_doze);
}

std::optional<Value> Worker::read_or_warn(const Value& spilled) {
  try {
    return read_back(spilled);
  } catch (const Error& error) {
    // One file may hold thousands of values.
    if (const Time now = Clock::now(); now >= next_damage_warning_.load()) {
      next_damage_warning_ = now + time_between_warnings;
      log::warning(
          "worker {} has lost a value, which will be fetched or computed again if it can be: {}. Check that "
          "disk, and that nothing cleans the folder.",
          name_, error.what());
    }
    return std::nullopt;
  }
}

std::optional<Value> Worker::take_value(Lock& lock, Cell& cell) {
  while (cell.has_value()) {
    if (std::optional<Value> value = core_.use(cell)) return value;
    Job* job = current_job();
    const std::optional<Value> spilled = core_.begin_reading(cell, job);
    if (!spilled) {
      if (job != nullptr && job->stopped()) raise(*job->stop_reason);
      room_changed_.wait_for(lock, longest_doze);
      continue;
    }
    std::optional<Value> read;
    std::exception_ptr thrown;
    lock.unlock();
    try {
      read = read_or_warn(*spilled);
    } catch (...) {
      thrown = std::current_exception();  // There is no memory for it, which is no fault of the file.
    }
    lock.lock();
    core_.end_reading(cell, *spilled, read);
    room_changed_.notify_all();
    if (thrown) std::rethrow_exception(thrown);
    if (read) return read;
    core_.lose(cell.id, *spilled);
  }
  return std::nullopt;
}

// They are not kept, or serving would push out what this worker's own tasks use.
void Worker::supply_from_disk(std::vector<Result> results, const DataServer::Deliver& deliver) {
  if (!std::exchange(has_reader_, true)) reader_.start_thread("weft-unspill");
  reader_.post([this, results = std::move(results), deliver]() mutable {
    std::vector<Result> done;
    std::uint64_t bytes = 0;
    for (Result& result : results) {
      const bool is_last = &result == &results.back();
      if (std::optional<Value> read = read_or_warn(result.value)) result.value = std::move(*read);
      bytes += done.emplace_back(std::move(result)).value.size();
      if (bytes < bytes_per_hand_over && !is_last) continue;
      loop_.post([this, done = std::exchange(done, {}), deliver]() mutable { deliver_from_disk(done, deliver); });
      bytes = 0;
    }
  });
}

// Those that are still spilled could not be read.
void Worker::deliver_from_disk(std::vector<Result>& results, const DataServer::Deliver& deliver) {
  data_server_->deliver_together([&] {
    for (Result& result : results) {
      if (!is_spilled(result.value)) {
        deliver_when_home(std::move(result), deliver);
        continue;
      }
      Lock lock{*this};
      core_.lose(result.id, result.value);
      lock.unlock();
      supply({result.id}, deliver);  // It is absent, unless another copy has come in the meantime.
    }
  });
}

}  // namespace weft::detail
