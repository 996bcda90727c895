#include "scheduler/core/shared_state/primitive_table.hpp"

#include <fmt/core.h>

#include "scheduler/core/shared_state/primitive_kinds.hpp"

namespace weft::detail::scheduler {

Primitive& PrimitiveTable::open(PrimitiveKind kind, const std::string& name) {
  auto found = primitives_.find({kind, name});
  if (found == primitives_.end()) {
    std::unique_ptr<Primitive> made = make_primitive(kind, name, store_, last_token_);
    const std::string_view kept_name = made->name;
    found = primitives_.emplace(std::pair{kind, kept_name}, std::move(made)).first;
  }
  mark_due(*found->second);
  return *found->second;
}

void PrimitiveTable::mark_due(Primitive& primitive) {
  if (!std::exchange(primitive.is_due, true)) due_.push_back(&primitive);
}

void PrimitiveTable::pop_due() {
  Primitive& primitive = *due_.front();
  due_.pop_front();
  primitive.is_due = false;
  if (primitive.open_requests == 0 && primitive.is_blank())
    primitives_.erase(primitives_.find({primitive.kind, primitive.name}));
}

OpenRequest& PrimitiveTable::add(OpenRequest request) {
  ++request.primitive->open_requests;
  if (request.item) store_.keep(*request.item);
  const TaskId id = request.task->id;
  return requests_.emplace(id, std::move(request)).first->second;
}

OpenRequest* PrimitiveTable::find(TaskId id) {
  const auto found = requests_.find(id);
  return found != requests_.end() ? &found->second : nullptr;
}

const OpenRequest* PrimitiveTable::find(TaskId id) const {
  const auto found = requests_.find(id);
  return found != requests_.end() ? &found->second : nullptr;
}

void PrimitiveTable::start_waiting(OpenRequest& request) {
  request.primitive->line_for(request.operation).push_back(request);
  ++waiting_count_;
}

void PrimitiveTable::stop_waiting(OpenRequest& request) {
  request.primitive->line_for(request.operation).erase(request);
  --waiting_count_;
}

std::optional<Item> PrimitiveTable::attempt(OpenRequest& request) {
  Primitive& primitive = *request.primitive;
  if (!primitive.is_possible(request)) return std::nullopt;
  if (List<OpenRequest>::linked(request)) stop_waiting(request);
  Item answer = primitive.carry_out(request);
  ++answer_count_;
  request.state = OpenRequest::State::answered;
  if (!primitive.stays_open(request)) erase(request);
  return answer;
}

void PrimitiveTable::close(OpenRequest& request, bool undone) {
  if (request.state == OpenRequest::State::answered)
    request.primitive->close(request, undone);
  else if (List<OpenRequest>::linked(request))
    stop_waiting(request);
  erase(request);
}

void PrimitiveTable::erase(OpenRequest& request) {
  if (request.item) store_.drop(*request.item);
  --request.primitive->open_requests;
  mark_due(*request.primitive);
  requests_.erase(request.task->id);
}

std::string PrimitiveTable::describe_caller(const OpenRequest& request) const {
  const WorkerState* worker = peers_.find_worker(origin_of(request.task->id));
  if (worker == nullptr) return "a client";
  const Task* owner = graph_.find(request.owner);
  return fmt::format("{} on worker {}", owner != nullptr ? owner->description() : "a thread", worker->profile.name);
}

std::string PrimitiveTable::describe_wait(const OpenRequest& request) const {
  const Primitive& primitive = *request.primitive;
  const std::vector<const OpenRequest*> holders = primitive.holders();
  if (holders.empty()) return primitive.description() + primitive.describe_wait(request.operation);
  return fmt::format("{}, which {} {}", primitive.description(), describe_caller(*holders.front()),
                     holders.size() == 1 ? "holds" : fmt::format("and {} more hold", holders.size() - 1));
}

std::vector<const Item*> PrimitiveTable::items() const {
  std::vector<const Item*> all;
  for (const auto& [key, primitive] : primitives_) std::ranges::copy(primitive->items(), std::back_inserter(all));
  for (const auto& [id, request] : requests_) {
    if (request.item) all.push_back(&*request.item);
  }
  return all;
}

}  // namespace weft::detail::scheduler
