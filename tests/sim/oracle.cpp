#include "tests/sim/oracle.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "common/base/hash.hpp"
#include "common/protocol/primitive_request.hpp"

namespace sim {

using namespace std::chrono_literals;

namespace {

bool mentions(std::string_view text, std::string_view words) { return text.find(words) != std::string_view::npos; }

/// Whether a value is lost for a reason that the manual gives, although its lineage was kept.
bool cannot_be_recomputed(const Failure& failure) {
  return std::ranges::any_of(
      std::array{"Items are not put back", "would not find the items", "build its actors anew", "back from disk"},
      [&](const char* words) { return mentions(failure.text, words); });
}

void require_of(TaskId task, bool promise_is_kept, std::string_view otherwise) {
  if (!promise_is_kept) require(false, fmt::format("{}.{}: {}", number(origin_of(task)), sequence_of(task), otherwise));
}

template <class Map>
std::vector<std::string> keys_of(const Map& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

}  // namespace

std::map<std::string_view, std::uint64_t>& situations() {
  static std::map<std::string_view, std::uint64_t> counts;
  return counts;
}

void require(bool promise_is_kept, std::string_view otherwise) {
  if (!promise_is_kept) throw std::runtime_error{std::string{otherwise}};
}

// Actors.

void ActorOracle::on_built(TaskId actor, Program& program, PeerId worker, bool can_move, std::uint64_t state) {
  const bool is_new = objects_.emplace(actor, Object{&program, worker, can_move, state, now_}).second;
  require_of(actor, is_new, "an actor was reset: its object has been built a second time");
}

ActorOracle::Object& ActorOracle::idle_object(TaskId actor) {
  const auto found = objects_.find(actor);
  require_of(actor, found != objects_.end() && found->second.stage == Object::Stage::live, "an actor has no object");
  require_of(actor, found->second.running_call == TaskId::none, "an actor does two things at once");
  return found->second;
}

void ActorOracle::on_saved(TaskId actor) {
  Object& object = idle_object(actor);
  require_of(actor, object.can_move && draining_since_.contains(object.worker), "an actor was saved without cause");
  object.stage = Object::Stage::saved;
}

void ActorOracle::on_restored(TaskId actor, PeerId worker, std::uint64_t state) {
  Object& object = objects_.at(actor);
  require_of(actor, object.stage == Object::Stage::saved, "an actor was restored that had not just been saved");
  require_of(actor, object.state == state, "an actor was restored to an earlier state");
  object.stage = Object::Stage::live;
  object.worker = worker;
  object.idle_since = now_;
  object.has_moved = true;
}

void ActorOracle::on_destroyed(TaskId actor) {
  idle_object(actor).stage = Object::Stage::destroyed;
  note("an actor is destroyed");
}

void ActorOracle::on_call_made(TaskId call, TaskId actor, TaskId caller, Program& program, bool may_not_run) {
  const bool is_new = calls_.emplace(call, CallRecord{actor, caller, &program, calls_.size() + 1, may_not_run}).second;
  note("a task finds a call of its earlier try", !is_new);
}

std::uint64_t ActorOracle::next_state(std::uint64_t state, TaskId call) { return hash_pair(state, number(call)); }

void ActorOracle::on_call_started(TaskId id, TaskId actor, std::uint64_t state) {
  CallRecord& call = calls_.at(id);
  require_of(id, call.ran_on == PeerId::none, "a call runs twice");
  require_of(id, call.actor == actor, "a call has reached the wrong actor");
  Object& object = idle_object(actor);
  require_of(id, object.state == state, "a call finds a state that the call before it did not leave");
  require_of(id, std::exchange(object.last_started[call.caller], call.position) < call.position,
             "a call runs after a later one of its caller");
  object.running_call = id;
  call.ran_on = object.worker;
  call.result = object.state = next_state(state, id);
  note("a call runs after its actor has moved", object.has_moved);
  note("a call runs after its future was dropped", call.is_dropped);
  note("an actor calls an actor", objects_.contains(call.caller));
}

void ActorOracle::on_call_returned(TaskId id, TaskId forwarded) {
  CallRecord& call = calls_.at(id);
  call.forwarded = forwarded;
  Object& object = objects_.at(call.actor);
  object.running_call = TaskId::none;
  object.idle_since = now_;
  note("a call returns a future", forwarded != TaskId::none);
}

// A call that returns the future of a plain task has that task repeat the call's own result.
void ActorOracle::check_result(TaskId id, std::uint64_t result) const {
  const CallRecord* call = &calls_.at(id);
  while (calls_.contains(call->forwarded)) call = &calls_.at(call->forwarded);
  require_of(id, call->ran_on != PeerId::none && call->result == result, "a call has the wrong result");
}

void ActorOracle::check_dispensable(PeerId worker) const {
  for (const auto& [id, object] : objects_) {
    require_of(id, object.worker != worker || object.stage != Object::Stage::live || object.program->is_disturbed(),
               "weft has ended a worker that had an actor");
  }
}

void ActorOracle::on_process_gone(PeerId process) {
  // No worker is frozen for as long as this.
  const auto draining = draining_since_.find(process);
  const bool had_time = draining != draining_since_.end() && now_ - draining->second > 2900ms;
  for (auto& [id, object] : objects_) {
    if (object.worker != process || object.stage != Object::Stage::live) continue;
    const bool is_idle = object.running_call == TaskId::none && now_ - object.idle_since > 500ms;
    require_of(id, !(had_time && object.can_move && is_idle), "an actor that had time to move is lost in a drain");
    object.stage = Object::Stage::lost;
    object.program->has_lost_actor = true;
    note("an actor is lost");
    note("an actor that cannot move stays to the end of a drain", had_time && !object.can_move);
  }
  for (auto& [id, call] : calls_) {
    call.may_not_run |= origin_of(id) == process;  // It may never have been reported.
    call.program->has_lost_actor |= call.ran_on == process && call.forwarded != TaskId::none;
  }
}

void ActorOracle::check_end() const {
  for (const auto& [id, object] : objects_)
    require_of(id, object.stage != Object::Stage::live, "an actor's object is never destroyed");
  for (const auto& [id, call] : calls_) {
    const bool is_excused = call.may_not_run || call.program->is_disturbed() || call.program->has_unbuildable_actor;
    require_of(id, call.ran_on != PeerId::none || is_excused, "a call has never run");
  }
}

// Primitives.

void PrimitiveOracle::on_report_arrived(const Report& report) {
  for (const TaskSpec& spec : report.submits) {
    if (spec.function != FunctionId::primitive) continue;
    arrivals_.emplace(spec.id, arrivals_.size());
    const PrimitiveRequest request = decode_request(spec.arguments);
    if (request.kind == PrimitiveKind::queue && request.operation == PrimitiveOperation::get) gets_[spec.id] = false;
    if (const auto undone = gets_.find(request.target); undone != gets_.end())
      note("an item goes back to its queue", undone->second);
  }
}

void PrimitiveOracle::on_orders_sent(const Orders& orders) {
  for (const Result& result : orders.results) {
    if (const auto get = gets_.find(result.id); get != gets_.end()) get->second = result.kind == Result::Kind::value;
  }
}

void PrimitiveOracle::on_warning(const std::string& text) {
  constexpr std::string_view before_count = " had taken ";
  for (auto& [name, queue] : queues_) {
    if (!mentions(text, fmt::format("queue '{}'", name))) continue;
    if (const std::size_t at = text.find(before_count); at != std::string::npos)
      queue.reported_lost += std::stoull(text.substr(at + before_count.size()));
    queue.reported_lost += mentions(text, "was being given an item");
  }
}

void PrimitiveOracle::on_acquired(const std::string& name, std::uint64_t count, TaskId request, std::uint64_t token) {
  Lock& lock = locks_[name];
  lock.holds.insert(request);
  require_of(request, lock.holds.size() <= count, "a lock or semaphore has too many holders");
  note("a semaphore has several holders", lock.holds.size() > 1);

  // The scheduler numbers holds as it grants them, so tokens that rise in the order of arrival show a fair order too.
  const auto entry = lock.tokens.emplace(arrivals_.at(request), token).first;
  const bool is_last = std::next(entry) == lock.tokens.end();
  require_of(request,
             (entry == lock.tokens.begin() || std::prev(entry)->second < token) &&
                 (is_last || (count > 1 && token < std::next(entry)->second)),
             "a request has overtaken another, or a fencing token has not risen");
}

std::uint64_t PrimitiveOracle::offer_item(const std::string& queue) {
  queues_[queue];
  items_.push_back({queue});
  return items_.size() - 1;
}

void PrimitiveOracle::on_put_answered(std::uint64_t item, bool is_accepted) {
  items_.at(item).put = is_accepted ? Item::Put::accepted : Item::Put::refused;
}

void PrimitiveOracle::on_taken(const std::string& queue, std::uint64_t item, PeerId process, TaskId task) {
  require(item < items_.size() && items_[item].queue == queue, "a queue gives an item that was never put");
  require(!std::exchange(items_[item].is_taken, true), "an item is delivered twice");
  if (task != TaskId::none) items_in_tasks_.emplace(std::pair{process, task}, item);
}

void PrimitiveOracle::on_exchange_answered(const std::string& name, std::uint64_t expected, bool has_succeeded) {
  Variable& variable = variables_.at(name);
  --variable.unanswered;
  require(!has_succeeded || variable.replaced.insert(expected).second, "two exchanges have replaced the same value");
  note("an exchange meets another value", !has_succeeded);
}

void PrimitiveOracle::check_final_count(const std::string& name, std::uint64_t count) const {
  const Variable& variable = variables_.at(name);
  require(count >= variable.replaced.size() && count <= variable.replaced.size() + variable.unanswered,
          "a variable has lost or gained an update");
}

std::vector<std::string> PrimitiveOracle::queue_names() const { return keys_of(queues_); }

std::vector<std::string> PrimitiveOracle::variable_names() const { return keys_of(variables_); }

void PrimitiveOracle::on_process_gone(PeerId process) {
  for (auto& [name, lock] : locks_)
    note("a holder dies", std::erase_if(lock.holds, [&](TaskId hold) { return origin_of(hold) == process; }) != 0);
  for (const auto& [task, item] : items_in_tasks_)
    queues_.at(items_[item].queue).lost_with_tasks += task.first == process;
}

void PrimitiveOracle::check_end() const {
  std::map<std::string, std::uint64_t> undelivered;
  for (const Item& item : items_) {
    require(item.put != Item::Put::refused || !item.is_taken, "a put that timed out has had an effect");
    undelivered[item.queue] += item.put == Item::Put::accepted && !item.is_taken;
  }
  for (const auto& [name, queue] : queues_) {
    require(undelivered[name] + queue.lost_with_tasks <= queue.reported_lost,
            fmt::format("an item of queue {} has vanished unreported", name));
    note("an item is lost on its way", undelivered[name] != 0);
    note("an item is lost with its task", queue.lost_with_tasks != 0);
  }
}

// Programs.

void Oracle::check_failure(const Program& program, const Failure& failure, bool lineage_may_be_lost) const {
  const auto is_excused = [&] {
    switch (failure.kind) {
      case Failure::Kind::threw:
        return mentions(failure.text, planned_failure);
      case Failure::Kind::cancelled:
        return program.is_disturbed();
      case Failure::Kind::timed_out:
        return program.has_timeouts;
      case Failure::Kind::unschedulable:
        return program.has_cycle && mentions(failure.text, "in a cycle");
      case Failure::Kind::actor_lost:
        return program.has_lost_actor || program.cancels ||
               (has_lost_process_ && mentions(failure.text, "a task that is run again has called it"));
      case Failure::Kind::data_lost:
        return lineage_may_be_lost || (program.is_disturbed() && mentions(failure.text, "has forgotten")) ||
               (has_lost_process_ && (program.has_large_call_results || cannot_be_recomputed(failure)));
      default:
        return false;
    }
  };
  require(is_excused(), "a program has failed without cause: " + failure.text);
  note("a call gives ActorLost", failure.kind == Failure::Kind::actor_lost);
}

void Oracle::on_process_gone(PeerId process) {
  has_lost_process_ = true;
  for (Program& program : programs) program.cancels |= program.client == process;
  running_tasks_.erase(process);
  actors.on_process_gone(process);
  primitives.on_process_gone(process);
}

bool Oracle::on_task_started(PeerId worker, std::uint64_t seed) {
  running_tasks_.insert(worker);
  return !started_seeds_.insert(seed).second;
}

void Oracle::on_task_ended(PeerId worker, TaskId task) {
  running_tasks_.erase(running_tasks_.find(worker));
  primitives.on_task_ended(worker, task);
}

}  // namespace sim
