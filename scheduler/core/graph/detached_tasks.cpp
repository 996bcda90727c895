#include "scheduler/core/graph/detached_tasks.hpp"

#include <fmt/core.h>

namespace weft::detail::scheduler {
namespace {

// Failures that follow each other faster than this appear only on the status page.
constexpr Duration min_warning_interval = std::chrono::milliseconds{100};

}  // namespace

void DetachedTasks::detach(Task& task) {
  if (task.detached || task.has_value()) return;
  task.detached = true;
  ++count_;
  graph_.retain(task);
  if (task.state == TaskState::failed) on_ended(task, task.extra->failure.get());
}

void DetachedTasks::on_ended(Task& task, const Failure* failure) {
  task.detached = false;
  graph_.release(task);
  // A detached task outlives its client and still needs that client's setups, so they were kept until now.
  if (--count_ == 0) setups_.drop_orphaned();
  if (failure == nullptr || failure->kind == Failure::Kind::cancelled || now_ < next_warning_) return;
  next_warning_ = now_ + min_warning_interval;
  outbox_.warn(fmt::format("{}, which was given to fire_and_forget, failed: {}", task.description(), failure->text));
}

}  // namespace weft::detail::scheduler
