#include "scheduler/core/records/task.hpp"

#include "common/preview/call_preview.hpp"

namespace weft::detail::scheduler {

std::string Task::call_text() const {
  const bool has_arguments = !is_data && !value_in_scheduler() && policy_of(policy).actor_role != ActorRole::saved;
  const Value none;
  const TaskPolicy& options = policy_of(policy);
  return preview_call(
      {function->name, has_arguments ? payload : none, options.shared_parts.head_offsets, hints, options.label},
      decode_schema(function->schema));
}

}  // namespace weft::detail::scheduler
