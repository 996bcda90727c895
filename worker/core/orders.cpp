// The part of WorkerCore that carries out the scheduler's orders.

#include <algorithm>

#include "worker/core/spilled.hpp"

#include "worker/core/worker_core.hpp"

namespace weft::detail {

void WorkerCore::receive(Orders& orders) {
  if (!reason_to_end_.empty()) return;
  const auto job_of = [&](TaskId id) {
    const Cell* cell = cells_.find(id);
    return cell != nullptr ? cell->job : nullptr;
  };

  for (const TaskId id : orders.drops) drop(id);
  checkpointing_ |= orders.checkpointing;
  if (orders.small_limit != 0) small_limit_ = std::min<std::size_t>(orders.small_limit, small_value_limit);
  for (Collective& meeting : orders.collectives) {
    if (Job* job = job_of(meeting.id)) adjourn(*job, meeting);
  }
  for (CrashRecord& blame : orders.crash_records) remember(std::move(blame));
  List<Job> arrivals;
  for (TaskSpec& spec : orders.assigns) move_to(accept(spec), &arrivals);
  for (const SurvivingChild& child : orders.children) {
    Job* parent = job_of(child.parent);
    if (parent == nullptr) continue;
    if (!parent->kept_children) parent->kept_children = std::make_unique<absl::flat_hash_map<TaskPath, TaskId>>();
    parent->kept_children->emplace(child.path, child.id);
  }
  for (const TaskId id : orders.keeps) keep(id);
  Ledger::receive(orders);
  for (const StopRequest& stop : orders.stops) {
    if (Job* job = job_of(stop.id)) abort(*job, stop.failure);
  }
  while (Job* job = arrivals.front()) {
    move_to(*job, nullptr);
    admit(*job);
  }
  for (const StopRequest& stop : orders.interrupts) {
    if (Job* job = job_of(stop.id)) call_off(*job, stop.failure);
  }
  for (const TaskId id : orders.withdrawals) {
    Job* job = job_of(id);
    if (job != nullptr && job->stage != Job::Stage::running) hand_back(*job, &Report::returns);
  }
  for (const Upload& order : orders.uploads) {
    if (Result result = serve(order.id); is_spilled(result.value) || has_device_blocks(result.value))
      host_.prepare_upload(order);
    else
      upload(std::move(result), order.to);
  }
  if (orders.recall_gpu_tasks) gpu_.set_recalled(true);
  draining_ |= orders.drain;
  if (orders.all_workers_full) all_workers_full_until_ = host_.now() + std::chrono::seconds{3};
  catch_up();
  if (orders.recall != 0) answer_recall(orders.recall, orders.recall_nested_only);
  if (free_slots_ > 0 && !report_.results.empty()) hurry();
  stir();
}

void WorkerCore::drop(TaskId id) {
  Cell* cell = cells_.find(id);
  if (cell == nullptr) return;
  retain(*cell);
  cell->stored = false;
  stop_keeping(*cell);
  release(*cell);
}

void WorkerCore::keep(TaskId id) {
  Cell& cell = refer_to(id);
  if (cell.has_value()) {
    store_copy(cell);
  } else if (!cell.settled(true) && !cell.keeping) {
    cell.keeping = true;
    retain(cell);
    demand(cell);
  }
  release(cell);
}

void WorkerCore::remember(CrashRecord blame) {
  const TaskPath path = blame.path;
  if (blames_.insert_or_assign(path, std::move(blame)).second) blame_order_.push_back(path);
  if (blame_order_.size() <= max_crash_records) return;
  blames_.erase(blame_order_.front());
  blame_order_.pop_front();
}

Result WorkerCore::serve(TaskId id) {
  Cell* cell = cells_.find(id);
  if (cell == nullptr || !cell->has_value()) return {.id = id, .kind = Result::Kind::absent};
  if (cell->current() == Cell::State::resident) shelf_.touch(cell->value);
  return {.id = id, .value = cell->value, .futures = name_all(cell->futures())};
}

void WorkerCore::upload(Result result, PeerId to) {
  result.holder = to;
  report_.uploads.push_back(std::move(result));
  hurry();
}

// Gives back those that would run last here: new roots, or else the shallowest children, which carry the most work.
void WorkerCore::answer_recall(std::uint32_t count, bool nested_only) {
  const Time now = host_.now();
  std::vector<Cell*> chosen;
  std::size_t looks = 4 * std::size_t{count} + 64;
  Time next_chance = now + std::chrono::seconds{1};
  ready_.visit_backwards(nested_only, [&](Job& job) {
    if (job.since > now)
      next_chance = std::min(next_chance, job.since);
    else if (!job.pinned)
      retain(*chosen.emplace_back(job.cell));
    return chosen.size() < count && --looks > 0;
  });
  if (chosen.empty() && (nested_only ? spare_nested_ : spare_) > 0) nothing_spare_until_ = next_chance;
  hand_back_all(chosen);
  catch_up();  // One that needed several slots may have held the others up.
  report_.recall_answered = true;
  hurry();
}

void WorkerCore::return_roots() {
  std::vector<Cell*> roots;
  ready_.visit_backwards(false, [&](Job& job) {
    if (job.level < level::nested) retain(*roots.emplace_back(job.cell));
    return true;
  });
  hand_back_all(roots);
}

void WorkerCore::return_overdue_gpu_jobs(Time now) {
  for (GpuQueue::Deadline first; (first = gpu_.first_deadline()).time <= now;) hand_back(*first.job, &Report::returns);
}

void WorkerCore::hand_back_all(const std::vector<Cell*>& last_first) {
  for (auto cell = last_first.rbegin(); cell != last_first.rend(); ++cell) {
    name(**cell);  // A reported job outlives the release.
    Job& job = *(*cell)->job;
    release(**cell);
    hand_back(job, &Report::returns);
  }
}

}  // namespace weft::detail
