#include "scheduler/core/events/primitive_handler.hpp"

#include <fmt/core.h>

#include <vector>

#include "common/base/text.hpp"
#include "common/base/units.hpp"

namespace weft::detail::scheduler {
namespace {

using Operation = PrimitiveOperation;

// All queues and variables together take at most this much of the scheduler's memory.
constexpr std::uint64_t max_stored_bytes = std::uint64_t{1} << 30;

bool stores_value(Operation operation) { return operation == Operation::put || operation == Operation::exchange; }

bool takes_item(const OpenRequest& request) {
  return request.primitive->kind == PrimitiveKind::queue && request.operation == Operation::get;
}

bool has_taken_item(const OpenRequest& request) {
  return request.state == OpenRequest::State::answered && request.operation == Operation::get;
}

}  // namespace

void PrimitiveHandler::on_request(Task& task, TaskId owner, PrimitiveRequest request, TaskIds futures) {
  serve_waiters();
  if (request.operation == Operation::undo) {
    if (origin_of(request.target) == origin_of(task.id)) undo(request.target);
    transitions_.finish_with_value(task, {}, {});
    return serve_waiters();
  }
  Primitive& primitive = primitives_.open(request.kind, request.name);
  if (const std::string mistake = find_mistake(primitive, request); !mistake.empty()) {
    transitions_.fail(task, make_failure(Failure::Kind::threw, primitive.description() + " " + mistake));
    return serve_waiters();
  }
  primitive.type = std::move(request.type);
  OpenRequest& open = primitives_.add({{},
                                       &task,
                                       &primitive,
                                       request.operation,
                                       owner,
                                       now_,
                                       request.expected,
                                       stores_value(request.operation)
                                           ? std::optional{Item{std::move(request.value), std::move(futures)}}
                                           : std::nullopt});
  // Whoever waits in the line has just been tried, so the request cannot overtake them.
  if (!is_still_wanted(open))
    refuse(open);
  else if (!try_to_answer(open))
    request.may_wait ? primitives_.start_waiting(open) : refuse(open);
  serve_waiters();
}

// Returns a sentence whose subject is the primitive, or nothing.
std::string PrimitiveHandler::find_mistake(Primitive& primitive, const PrimitiveRequest& request) const {
  if (!primitive.type.empty() && primitive.type != request.type) {
    return fmt::format("is for the type {}, not {}. Give each its own name.", printable(shortened(primitive.type, 300)),
                       printable(shortened(request.type, 300)));
  }
  if (const std::string conflict = primitive.configure(request.limit); !conflict.empty())
    return conflict + ". Give the same number wherever the name is used.";
  const bool adds_bytes = request.value.size() != 0 && request.value.size() > primitive.replaced_bytes();
  if (adds_bytes && primitives_.stored_bytes() + request.value.size() > max_stored_bytes) {
    return fmt::format(
        "cannot take {} more: all queues and variables hold {} already, and the limit is {}. Scatter large values and "
        "pass their futures, and reset the variables that are no longer needed.",
        format_bytes(request.value.size()), format_bytes(primitives_.stored_bytes()), format_bytes(max_stored_bytes));
  }
  return {};
}

bool PrimitiveHandler::try_to_answer(OpenRequest& request) {
  Task& task = *request.task;
  const Primitive& primitive = *request.primitive;
  Task* owner = takes_item(request) ? graph_.find(request.owner) : nullptr;
  std::optional<Item> answer = primitives_.attempt(request);
  if (!answer) return false;
  if (owner != nullptr) taken_.add(*owner, primitive);
  transitions_.finish_with_value(task, std::move(answer->value), std::move(answer->futures));
  return true;
}

bool PrimitiveHandler::is_still_wanted(const OpenRequest& request) const {
  const WorkerState* worker = peers_.find_worker(origin_of(request.task->id));
  // A task that has been cancelled does not know it yet, and would take the hold or the item to no purpose.
  const bool takes = request.operation == Operation::acquire || takes_item(request);
  if (const Task* owner = takes ? graph_.find(request.owner) : nullptr; owner != nullptr && !owner->pending())
    return false;
  return request.task->pending() && (worker == nullptr || !worker->suspended);
}

void PrimitiveHandler::refuse(OpenRequest& request) {
  Task& task = *request.task;
  primitives_.close(request);
  transitions_.cancel(task, refusal_);
}

void PrimitiveHandler::serve_waiters() {
  for (; Primitive* primitive = primitives_.first_due(); primitives_.pop_due()) {
    const auto serve_first = [&](List<OpenRequest>& line) {
      OpenRequest* first = line.front();
      if (first == nullptr) return false;
      if (is_still_wanted(*first)) return try_to_answer(*first);
      refuse(*first);
      return true;
    };
    while (std::ranges::any_of(primitive->lines, serve_first)) continue;
  }
}

void PrimitiveHandler::undo(TaskId id) {
  OpenRequest* request = primitives_.find(id);
  if (request == nullptr) return;
  if (request->state == OpenRequest::State::waiting) return refuse(*request);
  if (Task* owner = has_taken_item(*request) ? graph_.find(request->owner) : nullptr) taken_.give_back(*owner);
  primitives_.close(*request, true);
}

void PrimitiveHandler::remove_peer(const Peer& peer) {
  const std::map<TaskId, OpenRequest>& requests = primitives_.requests();
  for (auto next = requests.lower_bound(make_task_id(peer.id, 0));
       next != requests.end() && origin_of(next->first) == peer.id;) {
    OpenRequest& request = *primitives_.find((next++)->first);
    // The items of tasks are reported with those tasks.
    if (has_taken_item(request) && request.task->held_by_submitter && graph_.find(request.owner) == nullptr) {
      outbox_.warn(fmt::format("{} has gone while it was being given an item of {}, which is not put back.",
                               primitives_.describe_caller(request), request.primitive->description()));
    }
    request.state == OpenRequest::State::waiting ? refuse(request) : primitives_.close(request);
  }
  serve_waiters();
}

bool PrimitiveHandler::loses_items(Task& task, bool keeps_children) {
  taken_.take_over_from_children(task, keeps_children);
  return task.has_taken_items;
}

std::string PrimitiveHandler::report_lost_items(Task& task, const std::string& how) {
  std::string text =
      fmt::format("{} had taken {} when {}. Items are not put back.", task.description(), taken_.take(task), how);
  outbox_.warn(text);
  return text;
}

}  // namespace weft::detail::scheduler
