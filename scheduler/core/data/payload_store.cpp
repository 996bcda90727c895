#include "scheduler/core/data/payload_store.hpp"

#include <fmt/core.h>

#include <utility>

#include "common/base/units.hpp"

namespace weft::detail::scheduler {
namespace {

constexpr std::uint64_t max_batch_bytes = std::uint64_t{64} << 20;
constexpr Duration retry_interval = std::chrono::seconds{10};
constexpr Duration warning_interval = std::chrono::minutes{10};
// A write counts as hung after this timeout, plus the time that its bytes would take at the minimum rate.
constexpr Duration write_timeout = std::chrono::seconds{30};
constexpr double min_write_bytes_per_second = 10e6;
// Without a disk, a client waits for tasks to use its arguments up. They may be waiting for the client, so it is
// allowed more once nothing has been freed for this long.
constexpr Duration max_wait_without_progress = std::chrono::seconds{10};

bool has_large_payload(const Task& task) {
  return task.pin_mode != Task::PinMode::none && task.payload.size() > small_value_limit &&
         spillable_bytes(task.payload) != 0;
}

}  // namespace

void PayloadStore::update_entry(Task& task) {
  if (!has_large_payload(task)) return remove(task);
  if (!task.in_payload_store) {
    task.in_payload_store = true;
    bytes_ += entries_.emplace(task.id, Entry{task.payload.size()}).first->second.size;
  }
  if (task.pending())
    ended_.erase(task.id);
  else
    ended_.insert(task.id);
}

void PayloadStore::remove(Task& task) {
  if (!task.in_payload_store) return;
  task.in_payload_store = false;
  bytes_ -= entries_.extract(task.id).mapped().size;
  ended_.erase(task.id);
  last_freed_ = now_;
}

// A task that waited for a failing disk could keep the very tasks from ending whose arguments fill the store.
bool PayloadStore::must_wait(const Peer& submitter) const {
  if (!is_failing_) return is_full();
  return !submitter.worker && bytes_ > 2 * settings_.payload_budget + overdraft_;
}

void PayloadStore::on_submitted_by(Peer& submitter) {
  if (!must_wait(submitter)) return;
  if (waiting_peers_.empty()) last_freed_ = now_;
  if (waiting_peers_.insert(submitter.id).second) outbox_.to(submitter).backpressure = Backpressure::on;
}

void PayloadStore::run_pass() {
  if (bytes_ > settings_.payload_budget && writing_.empty() && now_ >= next_write_) choose_batch();
  if (!is_full()) overdraft_ = 0;
  std::erase_if(waiting_peers_, [&](PeerId id) {
    Peer* peer = peers_.find(id);
    if (peer != nullptr && must_wait(*peer)) return false;
    if (peer != nullptr) outbox_.to(*peer).backpressure = Backpressure::off;
    return true;
  });
}

// The payloads of ended tasks go first, since they may never be read. Of the others, the newest will be needed last.
void PayloadStore::choose_batch() {
  // Writing a little more than is necessary lets small payloads share their files.
  const std::uint64_t wanted = std::min(bytes_ - settings_.payload_budget / 16 * 15, max_batch_bytes);
  std::uint64_t chosen = 0;
  const auto choose = [&](TaskId id, Entry& entry) {
    const Task& task = graph_.at(id);
    if (entry.being_written || !has_large_payload(task)) return;
    entry.being_written = true;
    chosen += entry.size;
    writing_.push_back(id);
    batch_.push_back({nullptr, task.payload});
  };
  for (auto id = ended_.begin(); id != ended_.end() && chosen < wanted; ++id) choose(*id, entries_.at(*id));
  for (auto entry = entries_.rbegin(); entry != entries_.rend() && chosen < wanted; ++entry)
    choose(entry->first, entry->second);
  write_deadline_ = now_ + write_timeout + from_seconds(static_cast<double>(chosen) / min_write_bytes_per_second);
}

void PayloadStore::on_written(std::vector<SpillItem> batch, const std::string& error) {
  const TaskIds ids = std::exchange(writing_, {});
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const auto entry = entries_.find(ids[i]);
    if (entry == entries_.end() || !std::exchange(entry->second.being_written, false)) continue;
    Task& task = graph_.at(ids[i]);
    if (!has_large_payload(task) || spillable_bytes(batch[i].value) != 0) continue;
    task.payload = std::move(batch[i].value);
    remove(task);
  }
  is_failing_ = false;
  if (!error.empty()) on_failure(error);
}

void PayloadStore::on_failure(const std::string& error) {
  is_failing_ = true;
  next_write_ = now_ + retry_interval;
  if (now_ < next_warning_) return;
  next_warning_ = now_ + warning_interval;
  outbox_.warn(
      fmt::format("the scheduler holds {} of arguments and scattered data, and {} Until then, large submits wait for "
                  "earlier tasks, and scattered data may be lost with its worker.",
                  format_bytes(bytes_), error));
}

void PayloadStore::tick() {
  if (!writing_.empty() && now_ >= write_deadline_)
    on_failure("its disk does not answer. Check that disk, or set --local-directory to another.");
  if (!is_failing_ || waiting_peers_.empty() || now_ - last_freed_ < max_wait_without_progress) return;
  overdraft_ = bytes_ - std::min(bytes_, settings_.payload_budget);
  last_freed_ = now_;
}

Task* PayloadStore::find_unkeepable() const {
  return is_failing_ && bytes_ > settings_.payload_budget && !ended_.empty() ? graph_.find(*ended_.begin()) : nullptr;
}

}  // namespace weft::detail::scheduler
