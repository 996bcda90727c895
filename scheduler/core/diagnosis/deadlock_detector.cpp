#include "scheduler/core/diagnosis/deadlock_detector.hpp"

#include <absl/container/flat_hash_map.h>
#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <iterator>
#include <map>
#include <utility>

#include "common/base/text.hpp"
#include "scheduler/core/records/gang.hpp"

namespace weft::detail::scheduler {
namespace {

// A wait that is younger than this is assumed to be about to end.
constexpr Duration min_suspect_wait = std::chrono::milliseconds{500};
// Each waiter of a semaphore waits for each holder. Past this many such pairs, its other waiters count as free.
constexpr std::size_t max_hold_edges = std::size_t{1} << 20;
constexpr Duration min_full_search_pause = std::chrono::seconds{30};
// A pause of this length for each step keeps full searches to about a hundredth of the scheduler's time.
constexpr Duration pause_per_search_step = std::chrono::microseconds{50};

}  // namespace

DeadlockDetector::DeadlockDetector(const CoreSettings& settings, const Time& now, const WorkerSet& workers,
                                   const ExpectedWorkers& expected, const TaskGraph& graph, const WaitTable& waits,
                                   const CallTable& calls, const ActorTable& actors, const PrimitiveTable& primitives)
    : settings_{settings},
      now_{now},
      workers_{workers},
      expected_{expected},
      graph_{graph},
      waits_{waits},
      calls_{calls},
      actors_{actors},
      primitives_{primitives} {}

// One search. It first assumes that every waiting task is stuck, and then marks as free each task that a free task will
// let continue. The tasks that remain stuck are in a cycle or wait for one.
class DeadlockDetector::Analysis {
 public:
  struct Outcome {
    std::vector<Deadlock> deadlocks;
    std::size_t steps = 0;
    TaskId next_wait{};      ///< The task of the first wait that the search left out, if any.
    bool cut_short = false;  ///< A wait led further than the search followed it, so a cycle may have been missed.
  };

  explicit Analysis(const DeadlockDetector& detector)
      : now_{detector.now_},
        workers_{detector.workers_},
        expected_{detector.expected_},
        graph_{detector.graph_},
        waits_{detector.waits_},
        calls_{detector.calls_},
        actors_{detector.actors_},
        primitives_{detector.primitives_} {}

  // Starts from the waits of `first` and of later tasks, for as many waits as `max_steps` allows.
  Outcome run(TaskId first, std::size_t max_steps) {
    std::size_t expanded = 0;
    auto seed = waits_.lower_bound(first);
    for (; seed != waits_.end() && steps_ < max_steps / 2; ++seed) {
      node_for(graph_.find(seed->first));
      for (; expanded < nodes_.size() && steps_ < max_steps; ++expanded) expand(nodes_[expanded]);
    }
    Outcome found{{}, steps_, seed != waits_.end() ? seed->first : TaskId::none, expanded < nodes_.size()};
    // A task that was not examined counts as free, so that a bounded search never reports a cycle that is not there.
    for (; expanded < nodes_.size(); ++expanded) set_free(nodes_[expanded]);
    propagate();
    lend_gpus(found.deadlocks);
    for (Node& node : nodes_) {
      while (!node.free) found.deadlocks.push_back(break_cycle_after(node));
    }
    return found;
  }

 private:
  // What a task waits for.
  enum class Reason : std::uint8_t { futures, inputs, reservations, partners, turn, hold };
  struct Node {
    Task* task = nullptr;
    Reason reason = Reason::inputs;
    std::vector<Node*> awaits{};
    std::vector<Node*> awaited_by{};
    std::size_t blockers_left = 0;  // How many of `awaits` must still become free for this task to be free.
    std::size_t walk = 0;           // The number of the last walk in search of a cycle that passed this node.
    bool free = false;
  };

  // Returns null for a task that has ended or is unknown, since such a task blocks no other.
  Node* node_for(Task* task) {
    ++steps_;
    if (task == nullptr || !task->pending()) return nullptr;
    Node*& node = index_[task];
    if (node == nullptr) node = &nodes_.emplace_back(Node{task});
    return node;
  }

  bool add_edge(Node& from, Task* task) {
    Node* to = node_for(task);
    if (to == nullptr) return false;
    from.awaits.push_back(to);
    to->awaited_by.push_back(&from);
    return true;
  }

  void expand(Node& node) {
    const Task& task = *node.task;
    if (const auto found = waits_.find(task.id); found != waits_.end()) {
      const ReportedWait& wait = found->second;
      node.reason = Reason::futures;
      node.blockers_left = 1;
      if (wait.may_give_up || wait.since > now_ - min_suspect_wait) return set_free(node);
      for (const TaskId id : wait.on) {
        if (!add_edge(node, graph_.find(id))) return set_free(node);
      }
    } else if (task.is_request()) {
      expand_request(node);
    } else if (Task* ahead = task.is_actor_call() ? actors_.predecessor(task) : nullptr) {
      node.reason = Reason::turn;
      node.blockers_left = add_edge(node, ahead);
      for (Task* input : task.inputs()) node.blockers_left += add_edge(node, input);
      if (node.blockers_left == 0) set_free(node);
    } else if (task.is_first_of()) {
      node.blockers_left = 1;
      if (task.blocker == Task::Blocker::completion) return set_free(node);
      for (Task* input : task.inputs()) {
        if (!add_edge(node, input)) return set_free(node);
      }
    } else if (const std::vector<Task*> partners = partners_of(task); !partners.empty()) {
      node.reason = Reason::partners;
      for (Task* other : partners) node.blockers_left += add_edge(node, other);
      if (node.blockers_left == 0) set_free(node);
    } else if (task.state == TaskState::ready && (task.needs().reserves() || task.in_gang())) {
      node.reason = Reason::reservations;
      const std::vector<const WorkerState*> capable = capable_workers(task);
      if (capable.size() < workers_needed(task) || expected_.is_on_its_way(task.needs())) return set_free(node);
      // A GPU is borrowed at once, which beats a wait in Slurm's queue.
      if (task.needs().gpus == 0 && expected_.can_add_job(task.needs())) return set_free(node);
      for (const WorkerState* worker : capable) {
        for (Task* other : reserving_on(*worker)) {
          if (node_for(other) != nullptr && compete(task, *other)) add_edge(node, other);
        }
      }
      wanting_reservations_.push_back(&node);
    } else {
      if (!task.assignment.started) {
        for (Task* input : task.inputs()) node.blockers_left += add_edge(node, input);
      }
      if (node.blockers_left == 0) set_free(node);
    }
  }

  // Any task or client may set an event or fill a queue, so only a request for a hold can be part of a cycle.
  void expand_request(Node& node) {
    node.reason = Reason::hold;
    node.blockers_left = 1;
    const Primitive* primitive = primitives_.find(node.task->id)->primitive;
    std::size_t& edges = hold_edges_[primitive];
    if (edges >= max_hold_edges) return set_free(node);
    const std::vector<const OpenRequest*> holders = primitive->holders();
    edges += holders.size();
    for (const OpenRequest* holder : holders) {
      if (!add_edge(node, graph_.find(holder->owner))) return set_free(node);
    }
    if (node.awaits.empty()) set_free(node);
  }

  // Returns the runner of the task's call, or the members of its gang, without which the task cannot continue.
  std::vector<Task*> partners_of(const Task& task) const {
    if (Task* runner = calls_.runner_for(task)) return {runner};
    const Gang* gang = task.gang();
    std::vector<Task*> awaited;
    if (gang == nullptr || gang->phase == Gang::Phase::aborting) return awaited;
    if (task.blocker == Task::Blocker::gang && &task != gang->members.front()) return {gang->members.front()};
    if (task.blocker == Task::Blocker::gang) {
      std::copy_if(gang->members.begin(), gang->members.end(), std::back_inserter(awaited),
                   [](const Task* member) { return member->missing_inputs > 0; });
    } else if (task.worker() != nullptr && gang->contributions[gang->rank_of(task)]) {
      for (std::size_t rank = 0; rank < gang->size; ++rank) {
        if (!gang->contributions[rank]) awaited.push_back(gang->members[rank]);
      }
    }
    return awaited;
  }

  static bool compete(const Task& first, const Task& second) {
    const ResourceSet& a = first.needs();
    const ResourceSet& b = second.needs();
    return (a.gpus != 0 && b.gpus != 0) || (a.memory != 0 && b.memory != 0) || (a.gang != 0 && b.gang != 0) ||
           (a.actor_cpus != 0 && b.actor_cpus != 0) ||
           std::ranges::any_of(a.resources, [&](const auto& entry) { return b.resources.contains(entry.first); });
  }

  static std::size_t workers_needed(const Task& task) { return std::max<std::size_t>(1, task.needs().gang); }

  std::vector<const WorkerState*> capable_workers(const Task& task) {
    steps_ += workers_.by_name().size();
    std::vector<const WorkerState*> capable;
    for (const auto& [name, worker] : workers_.by_name()) {
      if (task.needs().allow(name) && task.needs().fit(worker->profile.capacity, {})) capable.push_back(worker);
    }
    // The task waits for workers that have time for its duration, if there are enough.
    const auto has_time = [&](const WorkerState* worker) { return worker->has_time_for(task.needs(), now_); };
    if (std::cmp_greater_equal(std::ranges::count_if(capable, has_time), workers_needed(task)))
      std::erase_if(capable, std::not_fn(has_time));
    return capable;
  }

  const std::vector<Task*>& reserving_on(const WorkerState& worker) {
    const auto [entry, is_new] = reserving_.try_emplace(&worker);
    if (is_new) {
      for (Task& task : worker.assigned) {
        if (task.pending() && (task.assignment.reserving || task.in_gang())) entry->second.push_back(&task);
      }
    }
    return entry->second;
  }

  ResourceSet reserved_by_stuck(const WorkerState& worker) {
    ResourceSet stuck;
    for (Task* task : reserving_on(worker)) {
      if (!index_.at(task)->free && task->assignment.reserving) stuck.reserve(task->needs());
    }
    return stuck;
  }

  // Whether the task can start once every free task has given up what it has reserved.
  bool will_fit(const Task& task) {
    const std::vector<const WorkerState*> capable = capable_workers(task);
    const auto fitting = std::count_if(capable.begin(), capable.end(), [&](const WorkerState* worker) {
      std::uint32_t gang_slots = task.needs().cpus;
      for (Task* other : reserving_on(*worker)) {
        if (!index_.at(other)->free && other->in_gang() && task.in_gang()) gang_slots += other->needs().cpus;
      }
      return worker->suspended || (task.needs().fit(worker->profile.capacity, reserved_by_stuck(*worker)) &&
                                   gang_slots <= worker->profile.capacity.cpus);
    });
    return static_cast<std::size_t>(fitting) >= workers_needed(task);
  }

  void set_free(Node& node) {
    if (!std::exchange(node.free, true)) freed_.push_back(&node);
  }

  void propagate() {
    do {
      while (!freed_.empty()) {
        const Node& node = *freed_.back();
        freed_.pop_back();
        for (Node* waiter : node.awaited_by) {
          if (waiter->reason != Reason::reservations && !waiter->free && --waiter->blockers_left == 0)
            set_free(*waiter);
        }
      }
      for (Node* node : wanting_reservations_) {
        if (!node->free && will_fit(*node->task)) set_free(*node);
      }
    } while (!freed_.empty());
  }

  static Node* next_stuck(const Node& node) {
    return *std::find_if(node.awaits.begin(), node.awaits.end(), [](const Node* next) { return !next->free; });
  }

  // Returns a worker on which a stuck task lacks only the GPU, which other stuck tasks hold while they wait.
  WorkerState* lender_for(const Node& node) {
    const ResourceSet& needs = node.task->needs();
    if (needs.gpus == 0 || needs.gang != 0 || needs.is_actor) return nullptr;
    for (const Node* holder : node.awaits) {
      WorkerState* worker = holder->task->worker();
      const bool lends =
          !holder->free && holder->reason == Reason::futures && holder->task->needs().gpus != 0 && !worker->replacing;
      if (lends && needs.without_gpu().fit(worker->profile.capacity, reserved_by_stuck(*worker))) return worker;
    }
    return nullptr;
  }

  // Lending a GPU may end a cycle without a failure, and each task that it frees may make room for another borrower.
  void lend_gpus(std::vector<Deadlock>& found) {
    for (std::size_t before = SIZE_MAX; std::exchange(before, found.size()) != found.size();) {
      for (Node* borrower : wanting_reservations_) {
        WorkerState* lender = borrower->free ? nullptr : lender_for(*borrower);
        if (lender == nullptr) continue;
        found.push_back({borrower->task, {}, lender});
        set_free(*borrower);
        propagate();
      }
    }
  }

  Deadlock break_cycle_after(Node& start) {
    ++walks_;
    Node* node = &start;
    for (; node->walk != walks_; node = next_stuck(*node)) node->walk = walks_;
    std::vector<Node*> cycle{node};
    while (next_stuck(*cycle.back()) != node) cycle.push_back(next_stuck(*cycle.back()));

    // A task that has not started is the cheapest to give up, and its parent can catch the error.
    const auto rank = [](const Node* n) {
      if (n->task->is_actor() && n->reason != Reason::reservations) return 4;  // Its object would go with it.
      if (n->reason == Reason::hold || n->reason == Reason::turn) return 0;
      return n->reason == Reason::reservations ? 1 : n->reason == Reason::futures ? 2 : 3;
    };
    std::rotate(cycle.begin(),
                std::min_element(cycle.begin(), cycle.end(), [&](Node* a, Node* b) { return rank(a) < rank(b); }),
                cycle.end());
    Deadlock found{cycle.front()->task, describe(cycle)};
    set_free(*cycle.front());
    propagate();
    return found;
  }

  [[nodiscard]] std::string subject(const Task& task) const {
    if (!task.is_request()) return task.description();
    const OpenRequest& request = *primitives_.find(task.id);
    return fmt::format("the request of {} for {}", primitives_.describe_caller(request),
                       request.primitive->description());
  }

  // Returns nothing for a request, which is named along with the task that waits for it.
  [[nodiscard]] std::string describe_step(const Node& node, const Task& next, const Task& after_next) const {
    const Task& task = *node.task;
    if (task.is_request()) return {};
    if (next.is_request()) {
      return fmt::format("{} waits for {}, which {} holds", task.description(),
                         primitives_.find(next.id)->primitive->description(), after_next.description());
    }
    if (node.reason == Reason::reservations) {
      return fmt::format("{} needs {}, which {} holds on worker {}", task.description(), task.needs().text(),
                         next.description(), next.worker()->profile.name);
    }
    const bool is_input = node.reason == Reason::inputs || std::ranges::count(task.inputs(), &next) != 0;
    if (node.reason == Reason::turn && !is_input && !next.is_actor()) {
      return fmt::format("{} waits for its turn at {}, behind {}", task.description(),
                         ActorTable::actor_of(task).description(), next.description());
    }
    return fmt::format("{} {} {}", task.description(), is_input ? "takes as input" : "waits for", next.description());
  }

  static const char* advice_for(const Node& victim) {
    if (victim.reason == Reason::hold)
      return "Take locks in the same order everywhere, and hold none while waiting for a task that needs it.";
    if (victim.reason == Reason::turn)
      return "An actor runs one call at a time: let no call wait for a later call of its own actor. It can return that "
             "call's future instead.";
    if (victim.reason != Reason::reservations) return "Let no task wait for one that needs its result.";
    return victim.task->in_gang()
               ? "Two gangs never share a slot, and a gang borrows only the GPUs of its ancestors: submit it once the "
                 "other tasks have ended."
               : "A waiting task keeps its memory and resources: ask for them only in the tasks that use them.";
  }

  [[nodiscard]] std::string describe(const std::vector<Node*>& cycle) const {
    constexpr std::size_t max_listed = 20;
    std::vector<std::string> steps;
    for (std::size_t i = 0; i < std::min(cycle.size(), max_listed); ++i) {
      std::string step =
          describe_step(*cycle[i], *cycle[(i + 1) % cycle.size()]->task, *cycle[(i + 2) % cycle.size()]->task);
      if (!step.empty()) steps.push_back(std::move(step));
    }
    if (cycle.size() > max_listed) steps.push_back(fmt::format("and {} more", cycle.size() - max_listed));
    return fmt::format("{} can never go on, because tasks wait for each other in a cycle: {}. {}",
                       subject(*cycle.front()->task), joined(steps, "; "), advice_for(*cycle.front()));
  }

  Time now_;
  const WorkerSet& workers_;
  const ExpectedWorkers& expected_;
  const TaskGraph& graph_;
  const WaitTable& waits_;
  const CallTable& calls_;
  const ActorTable& actors_;
  const PrimitiveTable& primitives_;
  std::deque<Node> nodes_;
  absl::flat_hash_map<const Task*, Node*> index_;
  std::map<const WorkerState*, std::vector<Task*>> reserving_;
  absl::flat_hash_map<const Primitive*, std::size_t> hold_edges_;
  std::vector<Node*> wanting_reservations_;
  std::vector<Node*> freed_;
  std::size_t walks_ = 0;
  std::size_t steps_ = 0;
};

std::vector<Deadlock> DeadlockDetector::search() {
  if (waits_.empty()) return {};
  const bool full = now_ >= next_full_search_;
  Analysis::Outcome outcome =
      Analysis{*this}.run(full ? TaskId::none : next_wait_, full ? SIZE_MAX : 2 * settings_.steps_per_pass);
  next_wait_ = outcome.next_wait;
  if (full) {
    full_search_pause_ = pause_per_search_step * outcome.steps;
    next_full_search_ = never;
  } else if (outcome.cut_short && next_full_search_ == never) {
    next_full_search_ = now_ + std::max(min_full_search_pause, full_search_pause_);
  }
  return std::move(outcome.deadlocks);
}

}  // namespace weft::detail::scheduler
