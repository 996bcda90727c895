#include "scheduler/core/deadlock.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "common/base/text.hpp"
#include "scheduler/core/gathering.hpp"

namespace weft::detail {
namespace {

// Starts from the belief that every waiting task is stuck, and frees each that a free one will let go on.
class Analysis {
 public:
  explicit Analysis(const WaitGraph& graph) : graph_{graph} {}

  Deadlocks run(TaskId first, std::size_t max_steps) {
    std::size_t expanded = 0;
    auto seed = graph_.blockages.lower_bound(first);
    for (; seed != graph_.blockages.end() && steps_ < max_steps / 2; ++seed) {
      node_for(graph_.tasks.find(seed->first));
      for (; expanded < nodes_.size() && steps_ < max_steps; ++expanded) expand(nodes_[expanded]);
    }
    Deadlocks found{{}, steps_, seed != graph_.blockages.end() ? seed->first : TaskId::none, expanded < nodes_.size()};
    for (; expanded < nodes_.size(); ++expanded) set_free(nodes_[expanded]);  // So no cycle is ever imagined.
    propagate();
    for (Node& node : nodes_) {
      while (!node.free) found.cycles.push_back(break_cycle_after(node));
    }
    return found;
  }

 private:
  enum class Reason : std::uint8_t { futures, inputs, reservations, company };
  struct Node {
    Task* task = nullptr;
    Reason reason = Reason::inputs;
    std::vector<Node*> awaits{};
    std::vector<Node*> awaited_by{};
    std::size_t still_needs = 0;
    std::size_t walk = 0;
    bool free = false;
  };

  // Null for a task that holds nobody up.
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
    if (const auto found = graph_.blockages.find(task.id); found != graph_.blockages.end()) {
      const Blockage& blockage = found->second;
      node.reason = Reason::futures;
      node.still_needs = 1;
      if (blockage.may_give_up || blockage.since > graph_.older_than) return set_free(node);
      for (const TaskId id : blockage.on) {
        if (!add_edge(node, graph_.tasks.find(id))) return set_free(node);
      }
    } else if (task.is_race()) {
      node.still_needs = 1;
      if (task.gate == Task::Gate::join) return set_free(node);
      for (Task* input : task.inputs()) {
        if (!add_edge(node, input)) return set_free(node);
      }
    } else if (const std::vector<Task*> company = company_of(task); !company.empty()) {
      node.reason = Reason::company;
      for (Task* other : company) node.still_needs += add_edge(node, other);
      if (node.still_needs == 0) set_free(node);
    } else if (task.state == Task::State::ready && (task.needs().reserves() || task.in_gang())) {
      node.reason = Reason::reservations;
      const std::vector<const Peer*> able = able_workers(task);
      if (able.size() < workers_needed(task) || graph_.help_is_coming(task.needs())) return set_free(node);
      for (const Peer* worker : able) {
        for (Task* other : reserving_on(*worker)) add_edge(node, other);
      }
      wanting_reservations_.push_back(&node);
    } else {
      if (!task.started) {
        for (Task* input : task.inputs()) node.still_needs += add_edge(node, input);
      }
      if (node.still_needs == 0) set_free(node);
    }
  }

  // The equal call, or the other members of its gang, without which the task cannot go on.
  std::vector<Task*> company_of(const Task& task) const {
    if (Task* runner = graph_.runner_for(task)) return {runner};
    const Gathering* gang = task.gang();
    std::vector<Task*> awaited;
    if (gang == nullptr || gang->phase == Gathering::Phase::breaking) return awaited;
    if (task.gate == Task::Gate::gang && &task != gang->members.front()) return {gang->members.front()};
    if (task.gate == Task::Gate::gang) {
      std::copy_if(gang->members.begin(), gang->members.end(), std::back_inserter(awaited),
                   [](const Task* member) { return member->missing > 0; });
    } else if (task.worker != nullptr && gang->brought[gang->rank_of(task)]) {
      for (std::size_t rank = 0; rank < gang->size; ++rank) {
        if (!gang->brought[rank]) awaited.push_back(gang->members[rank]);
      }
    }
    return awaited;
  }

  static std::size_t workers_needed(const Task& task) { return std::max<std::size_t>(1, task.needs().gang); }

  std::vector<const Peer*> able_workers(const Task& task) {
    steps_ += graph_.workers.size();
    std::vector<const Peer*> able;
    for (const auto& [name, worker] : graph_.workers) {
      if (task.needs().allow(name) && task.needs().fit(worker->profile.capacity, {})) able.push_back(worker);
    }
    return able;
  }

  const std::vector<Task*>& reserving_on(const Peer& worker) {
    const auto [entry, is_new] = reserving_.try_emplace(&worker);
    if (is_new) {
      for (Task& task : worker.assigned) {
        if (task.pending() && (task.reserving || task.in_gang())) entry->second.push_back(&task);
      }
    }
    return entry->second;
  }

  bool will_fit(const Task& task) {
    const std::vector<const Peer*> able = able_workers(task);
    const auto fitting = std::count_if(able.begin(), able.end(), [&](const Peer* worker) {
      ResourceSet stuck;
      std::uint32_t gang_slots = task.needs().cpus;
      for (Task* other : reserving_on(*worker)) {
        if (index_.at(other)->free) continue;
        if (other->reserving) stuck.reserve(other->needs());
        if (other->in_gang() && task.in_gang()) gang_slots += other->needs().cpus;
      }
      return worker->suspended ||
             (task.needs().fit(worker->profile.capacity, stuck) && gang_slots <= worker->profile.capacity.cpus);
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
          if (waiter->reason != Reason::reservations && !waiter->free && --waiter->still_needs == 0) set_free(*waiter);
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

  Deadlocks::Cycle break_cycle_after(Node& start) {
    ++walks_;
    Node* node = &start;
    for (; node->walk != walks_; node = next_stuck(*node)) node->walk = walks_;
    std::vector<Node*> cycle{node};
    while (next_stuck(*cycle.back()) != node) cycle.push_back(next_stuck(*cycle.back()));

    // A task that has not started is the cheapest to give up, and its parent can catch the error.
    const auto rank = [](const Node* n) {
      return n->reason == Reason::reservations ? 0 : n->reason == Reason::futures ? 1 : 2;
    };
    std::rotate(cycle.begin(),
                std::min_element(cycle.begin(), cycle.end(), [&](Node* a, Node* b) { return rank(a) < rank(b); }),
                cycle.end());
    Deadlocks::Cycle found{cycle.front()->task, tell(cycle)};
    set_free(*cycle.front());
    propagate();
    return found;
  }

  static std::string tell(const std::vector<Node*>& cycle) {
    constexpr std::size_t max_told = 20;
    std::vector<std::string> steps;
    for (std::size_t i = 0; i < std::min(cycle.size(), max_told); ++i) {
      const Task& task = *cycle[i]->task;
      const Task& next = *cycle[(i + 1) % cycle.size()]->task;
      if (cycle[i]->reason == Reason::reservations) {
        steps.push_back(fmt::format("{} needs {}, which {} holds on worker {}", task.label(), task.needs().text(),
                                    next.label(), next.worker->profile.name));
      } else {
        steps.push_back(fmt::format("{} {} {}", task.label(),
                                    cycle[i]->reason == Reason::inputs ? "takes as input" : "waits for", next.label()));
      }
    }
    if (cycle.size() > max_told) steps.push_back(fmt::format("and {} more", cycle.size() - max_told));
    const bool over_reservations = cycle.front()->reason == Reason::reservations;
    return fmt::format(
        "{} can never go on, because tasks wait for each other in a cycle: {}. {}", cycle.front()->task->label(),
        joined(steps, "; "),
        over_reservations && cycle.front()->task->in_gang()
            ? "Two gangs never share a slot: submit the second once the first has ended."
        : over_reservations
            ? "A waiting task keeps its GPUs, memory and resources: ask for them only in the tasks that use them."
            : "Let no task wait for one that needs its result.");
  }

  const WaitGraph& graph_;
  std::deque<Node> nodes_;
  absl::flat_hash_map<const Task*, Node*> index_;
  std::map<const Peer*, std::vector<Task*>> reserving_;
  std::vector<Node*> wanting_reservations_;
  std::vector<Node*> freed_;
  std::size_t walks_ = 0;
  std::size_t steps_ = 0;
};

}  // namespace

Deadlocks find_deadlocks(const WaitGraph& graph, TaskId first, std::size_t max_steps) {
  return Analysis{graph}.run(first, max_steps);
}

}  // namespace weft::detail
