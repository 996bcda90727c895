#include "tests/sim/trace.hpp"

#include <fmt/core.h>

#include <array>

#include "common/protocol/primitive_request.hpp"

namespace sim {
namespace {

using namespace weft::detail;

std::string text(TaskId id) { return fmt::format("{}.{}", number(origin_of(id)), sequence_of(id)); }
std::string text(const TaskSpec& spec);
std::string text(const Result& result);
std::string text(const TaskWait& waiting);

template <class Row>
std::string text(const Row& row) {
  return text(row.id);
}

template <class Rows>
std::string list(const char* name, const Rows& rows) {
  std::string all;
  for (const auto& row : rows) all += (all.empty() ? "" : " ") + text(row);
  return rows.empty() ? "" : fmt::format("{}[{}]", name, all);
}

std::string text(const PrimitiveRequest& request) {
  constexpr std::array verbs{"acquire", "get", "put", "clear", "exchange", "size", "undo"};
  return fmt::format("({}{} {})", request.may_wait ? "" : "now ", verbs.at(number(request.operation)),
                     request.operation == PrimitiveOperation::undo ? text(request.target) : request.name);
}

std::string text(const TaskSpec& spec) {
  const ResourceSet& needs = policy_of(spec.policy).needs;
  if (spec.function == FunctionId::primitive) return text(spec.id) + text(decode_request(spec.arguments));
  if (is_actor_call(spec.policy))
    return text(spec.id) + "(call)" + list("<in", spec.inputs) + list("<futures", spec.futures);
  return text(spec.id) + (needs.is_actor ? "(actor)" : "") + (needs.plain() ? "" : "{" + needs.text() + "}") +
         (spec.place == TaskSpec::Place::borrowing ? "(borrowing)" : "") +
         (spec.place == TaskSpec::Place::planned ? "(planned)" : "") + list("<in", spec.inputs) +
         list("<futures", spec.futures);
}
std::string text(const TaskWait& waiting) { return text(waiting.id) + list(">", waiting.on); }
std::string text(const Result& result) {
  return fmt::format("{}={}{}", text(result.id), "vsfa"[number(result.kind)], list("", result.futures));
}

}  // namespace

std::string describe(const Report& r) {
  return list(" setups", r.setups) + list(" submits", r.submits) + list(" holds", r.holds) +
         list(" started", r.started) + list(" unresponsive", r.unresponsive) + list(" cancels", r.cancels) +
         list(" detached", r.detached) + list(" collectives", r.collectives) +
         list(" member_failures", r.member_failures) + list(" results", r.results) + list(" retries", r.retries) +
         list(" returns", r.returns) + list(" new_replicas", r.new_replicas) + list(" misses", r.misses) +
         list(" uploads", r.uploads) + list(" waits", r.waits) + list(" needs", r.needs) +
         list(" built", r.built_actors) + list(" saved", r.saved_actors) + list(" releases", r.releases);
}

std::string describe(const Orders& o) {
  return list(" drops", o.drops) + list(" assigns", o.assigns) + list(" pushes", o.pushes) +
         list(" children", o.children) + list(" replicate", o.replicate) + list(" results", o.results) +
         list(" stops", o.stops) + list(" collectives", o.collectives) + list(" interrupts", o.interrupts) +
         list(" withdrawals", o.withdrawals) + list(" needs", o.needs) + list(" uploads", o.uploads) +
         list(" save", o.actors_to_save) + list(" destroy", o.actors_to_destroy) +
         (o.handed_over ? " handed_over" : "") + (o.recall != 0 ? " recall" : "") + (o.drain ? " drain" : "");
}

}  // namespace sim
