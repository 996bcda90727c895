// The part of SchedulerCore that brings large results from the checkpoint to whoever wants them. They pass through the
// scheduler's memory, so only a few are on their way at a time, and a popular one is loaded once and then spreads.

#include "scheduler/core/scheduler_core.hpp"

namespace weft::detail {
namespace {

constexpr std::uint64_t max_loading_bytes = std::uint64_t{128} << 20;
constexpr std::uint64_t max_loading_bytes_per_peer = std::uint64_t{4} << 20;
// So that tiny ones are bounded in number too.
constexpr std::uint64_t min_charge = 4096;

}  // namespace

void SchedulerCore::want_load(const Task& task, Peer& receiver) {
  if (receiver.loads_wanted.empty()) load_line_.push_back(receiver.id);
  receiver.loads_wanted.push_back(task.id);
}

void SchedulerCore::start_loads() {
  std::erase_if(first_copies_, [&](const auto& entry) { return entry.second <= now_; });
  for (std::size_t turns = load_line_.size(); turns > 0 && loading_bytes_ < max_loading_bytes; --turns) {
    Peer* receiver = find_peer(load_line_.front());
    load_line_.pop_front();
    if (receiver == nullptr) continue;
    start_loads(*receiver);
    if (!receiver->loads_wanted.empty()) load_line_.push_back(receiver->id);
  }
}

void SchedulerCore::start_loads(Peer& receiver) {
  for (; !receiver.loads_wanted.empty(); receiver.loads_wanted.pop_front()) {
    const TaskId id = receiver.loads_wanted.front();
    const Task* task = tasks_.find(id);
    if (task == nullptr || task->state != State::done || !task->archived) {
      tell(receiver, id);
      continue;
    }
    if (receiver.loading_bytes >= max_loading_bytes_per_peer || first_copies_.contains(id)) return;
    if (receiver.is_worker && task->extra->size >= settings_.bulky_bytes) first_copies_[id] = never;
    const std::uint64_t charge = std::max(task->extra->size, min_charge);
    receiver.loading_bytes += charge;
    loading_bytes_ += charge;
    archive_orders_.loads.push_back({keys_.at(id), id, receiver.id, charge});
  }
}

void SchedulerCore::loaded(const ArchiveOrders::Load& load, Value value) {
  const std::uint64_t size = value.size();
  Peer* receiver = end_load(load);
  if (receiver == nullptr) return;
  mail(*receiver).results.push_back({.id = load.id, .value = std::move(value)});
  // A worker that no longer wants it reports no copy.
  if (receiver->is_worker && size >= settings_.bulky_bytes) first_copies_[load.id] = now_ + Spread::time_limit(size);
}

void SchedulerCore::load_failed(const ArchiveOrders::Load& load) {
  if (Task* task = tasks_.find(load.id); task != nullptr && task->archived) {
    task->archived = false;
    task->unloadable = true;
    if (task->state == State::done) {
      set_state(*task, State::released);
      review_later(*task);
      values_were_lost_ = true;
    }
  }
  if (Peer* receiver = end_load(load)) tell(*receiver, load.id);
  catch_up();
}

// Null if the receiver has gone. Otherwise the load counts until that has read its mail.
Peer* SchedulerCore::end_load(const ArchiveOrders::Load& load) {
  first_copies_.erase(load.id);
  Peer* receiver = find_peer(load.receiver);
  if (receiver != nullptr)
    receiver->loaded_bytes += load.charge;
  else
    loading_bytes_ -= load.charge;
  return receiver;
}

void SchedulerCore::release_loads(Peer& receiver) {
  receiver.loading_bytes -= receiver.loaded_bytes;
  loading_bytes_ -= std::exchange(receiver.loaded_bytes, 0);
  pass_due_ |= !load_line_.empty();
}

}  // namespace weft::detail
