#include "scheduler/core/diagnosis/shared_state_waits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "common/base/text.hpp"
#include "common/base/units.hpp"

namespace weft::detail::scheduler {
namespace {

constexpr std::size_t max_groups_of_a_kind = 8;
constexpr Duration standstill_limit = std::chrono::seconds{30};

// Adds a group for each of the first subjects, and one for all others. `count` tells how many wait for a subject.
template <class Subject, class Count, class Describe>
void add_groups(std::vector<WaitGroup>& groups, std::vector<Subject> subjects, Count count, Describe describe,
                const char* others) {
  std::ranges::stable_sort(subjects, std::greater{}, count);
  std::uint64_t unlisted = 0;
  for (std::size_t i = 0; i < subjects.size(); ++i) {
    if (i < max_groups_of_a_kind)
      groups.push_back({count(subjects[i]), describe(subjects[i])});
    else
      unlisted += count(subjects[i]);
  }
  if (unlisted != 0) groups.push_back({unlisted, others});
}

std::uint64_t unsent_calls(const Actor& actor) {
  return actor.call_count - actor.sent.size() - actor.forwarding.size();
}

std::uint64_t queued_calls(const Actor& actor) { return actor.sent.size() - !actor.sent.empty(); }

std::uint64_t waiting_calls(const Actor* actor) { return unsent_calls(*actor) + queued_calls(*actor); }

std::string explain_unstarted(const WorkerSet& workers, std::uint64_t count) {
  const std::string tasks = counted(count, "other task");
  for (const auto& [name, worker] : workers.by_name()) {
    if (worker->draining || (worker->load.takes_roots && !worker->load.saturated)) continue;
    return fmt::format(
        "Each waiting task keeps a thread, and worker {} has so many that {} may not start. Submit the tasks that end "
        "the waits first, or let fewer wait at once.",
        name, tasks);
  }
  return fmt::format("`weft explain` tells why {} cannot start.", tasks);
}

}  // namespace

SharedStateWaits::Explanation SharedStateWaits::explain() const {
  Explanation explanation;
  explain_primitives(explanation);
  explain_actors(explanation);
  return explanation;
}

void SharedStateWaits::explain_primitives(Explanation& explanation) const {
  struct Line {
    const OpenRequest* oldest;
    std::uint64_t count;
  };
  std::vector<Line> lines;
  std::map<std::pair<const Primitive*, PrimitiveOperation>, std::size_t> positions;
  for (const auto& [id, request] : primitives_.requests()) {
    if (!request.task->pending()) continue;
    ++explanation.in_scheduler;
    explanation.parked += request.owner != TaskId::none;
    const auto [position, is_new] = positions.try_emplace({request.primitive, request.operation}, lines.size());
    if (is_new) lines.push_back({&request, 0});
    Line& line = lines[position->second];
    ++line.count;
    if (request.since < line.oldest->since) line.oldest = &request;
  }
  const auto describe = [&](const Line& line) {
    return fmt::format("waiting for {}; the first is {}", primitives_.describe_wait(*line.oldest),
                       primitives_.describe_caller(*line.oldest));
  };
  add_groups(
      explanation.groups, std::move(lines), [](const Line& line) { return line.count; }, describe,
      "waiting for other locks, semaphores, events, queues or variables");
}

void SharedStateWaits::explain_actors(Explanation& explanation) const {
  std::vector<const Actor*> called;
  std::uint64_t saved = 0;
  for (const auto& [id, actor] : actors_.all()) {
    saved += actor.task->blocker == Task::Blocker::actor;
    if (waiting_calls(&actor) == 0) continue;
    called.push_back(&actor);
    explanation.in_scheduler += unsent_calls(actor);
    explanation.queued += queued_calls(actor);
  }
  const auto describe = [](const Actor* actor) {
    const Task& task = *actor->task;
    if (actor->is_built)
      return fmt::format("waiting for inputs or for their turn at {} on worker {}", task.description(),
                         task.worker()->profile.name);
    if (task.blocker == Task::Blocker::actor)
      return fmt::format("waiting for inputs, or behind a call that does, to call {}", task.description());
    return fmt::format("waiting for {} to {}", task.description(), actor->has_existed ? "move" : "be built");
  };
  add_groups(explanation.groups, std::move(called), waiting_calls, describe, "waiting for other actors");
  if (saved != 0) explanation.groups.push_back({saved, "actors that the scheduler keeps until their next call"});
  explanation.in_scheduler += saved;
}

// An actor that keeps something which a ready task may lack.
const Actor* SharedStateWaits::actor_in_the_way() const {
  if (states_.count(TaskState::ready) == 0) return nullptr;
  for (const auto& [id, actor] : actors_.all()) {
    if (actor.is_built && actor.task->needs().reserves()) return &actor;
  }
  return nullptr;
}

void SharedStateWaits::tick() {
  const Actor* in_the_way = actor_in_the_way();
  const std::uint64_t unstarted = states_.count(TaskState::ready) + workers_.load_totals().unstarted;
  // Workers may take hours to come, and their tasks will then end the waits.
  const bool awaits_workers = workers_.by_name().empty() && unstarted != 0;
  const bool stands_still = !awaits_workers && workers_.load_totals().running == 0 &&
                            (primitives_.waiting_count() != 0 || in_the_way != nullptr);
  std::uint64_t progress = primitives_.answer_count();
  if (stands_still) {
    for (const auto& [name, worker] : workers_.by_name()) progress += worker->tasks_finished;
  }
  if (!stands_still || progress != progress_) next_warning_ = now_ + standstill_limit;
  progress_ = progress;
  if (now_ < next_warning_) return;
  next_warning_ = never;

  Explanation explanation;
  explain_primitives(explanation);
  std::vector<std::string> reasons;
  reasons.reserve(explanation.groups.size() + 1);
  for (const WaitGroup& group : explanation.groups) reasons.push_back(fmt::format("{} {}", group.count, group.reason));
  if (in_the_way != nullptr) {
    ResourceSet kept = in_the_way->task->needs();
    kept.cpus = kept.actor_cpus;
    reasons.push_back(fmt::format(
        "{} ready, while {} keeps {} until its last handle is dropped (drop it, ask for less, or add a worker)",
        states_.count(TaskState::ready), in_the_way->task->description(), kept.text()));
  }
  if (reasons.empty()) return;
  const std::string outlook =
      unstarted != 0 && in_the_way == nullptr
          ? explain_unstarted(workers_, unstarted)
          : "Nothing will change unless a client or a seceded task acts, or a wait reaches its time limit.";
  outbox_.warn(fmt::format("no task has computed for {}: {}. {}", format_duration(standstill_limit),
                           joined(reasons, ". "), outlook));
}

}  // namespace weft::detail::scheduler
