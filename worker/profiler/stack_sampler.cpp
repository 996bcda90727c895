#include "worker/profiler/stack_sampler.hpp"

#include <fmt/core.h>

#include <array>

#include "client/functions/modules.hpp"
#include "client/functions/registry.hpp"

namespace weft::detail::profiler {
namespace {

using Frame = StackProfile::Frame;
using State = StackProfile::State;

constexpr Duration answer_timeout = std::chrono::milliseconds{500};
constexpr Duration library_check_interval = std::chrono::seconds{1};

}  // namespace

void StackSampler::sample(Duration elapsed, StackProfile& profile) {
  follow_libraries();
  collect_answers(profile);
  const bool has_handler = SnapshotRequest::install_handler();
  if (!has_handler) profile.note = "The program handles SIGURG itself, so threads that compute show no stack.";
  for (const auto [thread, weight] : chooser_.choose()) {
    const auto time = std::chrono::duration_cast<StackProfile::Time>(elapsed * weight);
    const ThreadState state = inspect_thread(thread, memory_, blocked_);
    if (state == ThreadState::blocked) add(thread, blocked_, false, time, profile);
    if (state == ThreadState::running) request_stack(thread, time, has_handler, profile);
  }
  profile.duration += std::chrono::duration_cast<StackProfile::Time>(elapsed);
}

void StackSampler::follow_libraries() {
  if (Clock::now() < next_library_check_) return;
  if (std::vector<Module> modules = loaded_modules(); !code_ || code_->modules != modules)
    code_.emplace(std::move(modules), memory_);
  next_library_check_ = Clock::now() + library_check_interval;
}

void StackSampler::collect_answers(StackProfile& profile) {
  std::erase_if(pending_, [&](const auto& entry) {
    const auto& [thread, pending] = entry;
    if (const ThreadSnapshot* snapshot = pending.request->result()) {
      add(thread, *snapshot, true, pending.time, profile);
      return true;
    }
    if (Clock::now() < pending.deadline) return false;
    add_without_stack(thread, "The thread ran only briefly, was in the kernel, or waited for a CPU", pending.time,
                      profile);
    return true;
  });
}

void StackSampler::request_stack(pid_t thread, StackProfile::Time time, bool has_handler, StackProfile& profile) {
  if (const auto found = pending_.find(thread); found != pending_.end()) {
    found->second.time += time;
  } else if (auto request = has_handler ? SnapshotRequest::start(thread, settings_.clock, memory_) : nullptr) {
    pending_[thread] = {std::move(request), Clock::now() + answer_timeout, time};
  } else {
    add_without_stack(thread, "SIGURG is blocked or taken, or there is no timer to be had", time, profile);
  }
}

void StackSampler::add(pid_t thread, const ThreadSnapshot& snapshot, bool is_running, StackProfile::Time time,
                       StackProfile& profile) {
  const Root root = root_of(thread, snapshot.activity);
  if (root.is_weft && !is_running) return;
  const bool is_waiting = snapshot.activity && snapshot.activity->is_waiting;
  profile.add(code_->namer.name(root.frame, code_->unwinder.unwind(snapshot), root.is_weft),
              is_running   ? State::computing
              : is_waiting ? State::waiting
                           : State::blocked,
              time);
}

void StackSampler::add_without_stack(pid_t thread, const char* reason, StackProfile::Time time,
                                     StackProfile& profile) const {
  const Frame root = root_of(thread, RegisteredThread::activity_of(thread)).frame;
  const Frame missing{"(no stack)", reason, true};
  profile.add(std::array{&root, &missing}, State::computing, time);
}

StackSampler::Root StackSampler::root_of(pid_t thread, const std::optional<ThreadActivity>& activity) const {
  if (activity && activity->function != nullptr)
    return {{activity->function->name, "Task " + activity->function->name}};
  if (activity) return {{"(between tasks)", "weft's own work on a task thread", true}, true};
  if (thread == settings_.network_thread) return {{"(network)", "The worker's network thread", true}, true};
  // A thread inherits the name of the one that started it.
  const std::string name = name_of_thread(thread);
  if (name.starts_with("weft-task") || name.empty())
    return {{"(threads of tasks)", "Threads that tasks have started, as OpenMP does"}};
  const bool is_weft = name.starts_with("weft-");
  return {{fmt::format("({})", name), "Threads named " + name, is_weft}, is_weft};
}

}  // namespace weft::detail::profiler
