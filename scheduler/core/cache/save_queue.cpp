#include "scheduler/core/cache/save_queue.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "scheduler/core/data/relay_queue.hpp"

namespace weft::detail::scheduler {
namespace {

constexpr std::uint64_t max_bytes_in_flight = std::uint64_t{128} << 20;
constexpr std::size_t max_saves_in_flight = 256;

bool is_saving(const Task* task) { return task != nullptr && task->cache_role == Task::CacheRole::saving; }

}  // namespace

SaveQueue::SaveQueue(CheckpointRequests& checkpoint_requests, Outbox& outbox, const WorkerSet& workers,
                     const TaskGraph& graph, ReplicaManager& replicas, const TaskKeys& keys, CallTable& calls)
    : checkpoint_requests_{checkpoint_requests},
      outbox_{outbox},
      workers_{workers},
      graph_{graph},
      replicas_{replicas},
      keys_{keys},
      calls_{calls} {}

void SaveQueue::save(Task& runner) {
  if (runner.extra && !runner.extra->contained_futures.empty()) {
    if (warned_of_futures_.insert(runner.function->id).second) {
      outbox_.warn(
          fmt::format("results of {} hold futures, which mean nothing in another run, so the checkpoint does not keep "
                      "them. Return values, or one future alone.",
                      runner.description()));
    }
    if (runner.state == TaskState::stored) calls_.abandon_if_runner(runner);
  } else if (runner.state == TaskState::stored) {
    calls_.begin_saving(runner);
    queue_.push_back(runner.id);
  } else {
    checkpoint_requests_.saves.push_back({keys_.at(runner.id), runner.function->id, runner.payload, false});
    ++saved_count_;
  }
}

void SaveQueue::start_uploads() {
  if (queue_.empty()) return;
  std::uint64_t bytes = 0;
  for (const Save& each : in_flight_) bytes += each.size;
  while (!queue_.empty() && bytes < max_bytes_in_flight && in_flight_.size() < max_saves_in_flight) {
    Task* task = graph_.find(queue_.front());
    queue_.pop_front();
    if (!is_saving(task)) continue;
    bytes += task->extra->size;
    in_flight_.push_back({task->id, keys_.at(task->id), task->extra->size, false});
    if (task->state == TaskState::evacuated) {
      Value value = task->payload;
      on_uploaded(task->id, &value);
    } else {
      request_upload(outbox_, replicas_.next_source(*task), task->id, checkpoint_peer);
    }
  }
}

void SaveQueue::on_uploaded(TaskId id, Value* value) {
  const auto entry =
      std::ranges::find_if(in_flight_, [&](const Save& each) { return each.id == id && !each.with_store; });
  Task* task = graph_.find(id);
  if (value == nullptr || !is_saving(task)) {
    in_flight_.erase(entry);
    if (is_saving(task)) queue_.push_front(id);
    return;
  }
  entry->with_store = true;
  checkpoint_requests_.saves.push_back({entry->key, task->function->id, std::move(*value), true});
  ++saved_count_;
  calls_.end_saving(*task);
}

void SaveQueue::on_saved(Key key, bool kept) {
  const auto entry =
      std::ranges::find_if(in_flight_, [&](const Save& each) { return each.key == key && each.with_store; });
  if (entry == in_flight_.end()) return;
  Task* task = graph_.find(entry->id);
  if (task != nullptr && task->state == TaskState::stored && !task->is_runner()) task->extra->in_checkpoint = kept;
  in_flight_.erase(entry);
}

std::size_t SaveQueue::unsaved_count() const {
  return queue_.size() + static_cast<std::size_t>(std::ranges::count(in_flight_, false, &Save::with_store));
}

}  // namespace weft::detail::scheduler
