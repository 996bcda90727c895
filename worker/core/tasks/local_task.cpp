#include "worker/core/tasks/local_task.hpp"

#include <algorithm>

#include "common/preview/call_preview.hpp"

namespace weft::detail::worker {

std::uint64_t ChildCounter::next_number(std::uint64_t key) {
  // Past this many distinct keys, a child is numbered by its position alone, so that memory stays bounded.
  constexpr std::size_t max_keys = std::size_t{1} << 18;

  const std::uint64_t position = count_++;
  const auto known = static_cast<std::ptrdiff_t>(std::min<std::uint64_t>(position, first_keys_.size()));
  const auto among_first =
      static_cast<std::uint64_t>(std::count(first_keys_.begin(), first_keys_.begin() + known, key));
  if (position < first_keys_.size()) {
    first_keys_[position] = key;
    return among_first;
  }
  if (!later_counts_) later_counts_ = std::make_unique<absl::flat_hash_map<std::uint64_t, std::uint64_t>>();
  if (later_counts_->size() >= max_keys) return position;
  return among_first + (*later_counts_)[key]++;
}

void InputWatcher::on_settled(client::Watcher&) {
  task_->input_failed |= watcher.needs_value && watcher.future->failed();
  if (--task_->missing_inputs == 0 || task_->input_failed || is_needed) task_->move_to(unblocked_);
}

namespace {

std::string kind_of(const LocalTask& task) { return task.is_setup() ? "setup" : task.is_actor() ? "actor" : "task"; }

}  // namespace

std::string LocalTask::name() const {
  const std::string kind = kind_of(*this);
  return stats->function != nullptr ? kind + " " + stats->function->name : "a " + kind;
}

std::string LocalTask::call_text(Decoding decoding) const {
  if (stats->function == nullptr) return name();
  const TaskPolicy& options = policy_of(policy);
  const Value none;
  return preview_call({stats->function->name, options.actor_role == ActorRole::saved ? none : arguments,
                       options.shared_parts.head_offsets, hints, options.label},
                      schema_table(stats->function->schema), decoding);
}

std::string LocalTask::description(Decoding decoding) const {
  return stats->function != nullptr ? kind_of(*this) + " " + call_text(decoding) : name();
}

}  // namespace weft::detail::worker
