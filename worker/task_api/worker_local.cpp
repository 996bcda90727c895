#include <fmt/core.h>

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include <weft/error.hpp>
#include <weft/task.hpp>
#include <weft/worker_local.hpp>

#include "common/base/log.hpp"
#include "common/base/never_destroyed.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "worker/runtime/worker.hpp"

namespace weft::detail {
namespace {

constexpr Duration poll_interval = std::chrono::milliseconds{20};
constexpr Duration slow_build = std::chrono::minutes{1};

/// One worker-local object.
struct Entry {
  void* object = nullptr;
  const std::type_info* type = nullptr;
  // These are set only while the object is being built.
  std::thread::id builder{};
  const worker::LocalTask* builder_task = nullptr;
  Time warn_at = never;
};

struct Locals {
  std::mutex mutex;
  std::condition_variable changed;
  std::map<ThreadGroup, std::map<std::string, Entry>> entries;  // Several workers may share the process.
};

Locals& the_locals() { return never_destroyed<Locals>(); }

bool is_waiting(const worker::LocalTask* task) {
  return task != nullptr && worker::Worker::instance()->executor().is_waiting(*task);
}

// A task that waits for a builder keeps its slot, or every queued task would be started only to wait too. It secedes
// only if the builder is waiting for a future, since the builder has then given up its own slot and needs one back.
void await_builder(std::unique_lock<std::mutex>& lock, const std::string& name, Entry& entry,
                   std::optional<Seceded>& seceded) {
  if (entry.builder == std::this_thread::get_id()) {
    throw Error{
        fmt::format("the function that builds the worker-local '{}' asks for it, itself or through a child "
                    "task. Build what they share under another name.",
                    printable(name))};
  }
  if (this_task::stop_requested())
    throw Cancelled{fmt::format("the task was stopped while another built '{}'.", printable(name))};
  if (Clock::now() > entry.warn_at) {
    entry.warn_at = never;
    log::warning(
        "tasks are waiting for the worker-local '{}', whose building has taken {} so far. It will never end "
        "if it waits for one of them.",
        name, format_duration(slow_build));
  }
  if (!seceded && is_waiting(entry.builder_task)) seceded.emplace();
  the_locals().changed.wait_for(lock, poll_interval);
}

}  // namespace

void* find_or_build(const std::string& name, const std::type_info& type, void* (*make)(void*), void* maker) {
  Locals& locals = the_locals();
  std::optional<Seceded> seceded;  // Declared first: rejoining may block, so it must follow the unlocking.
  std::unique_lock lock{locals.mutex};
  Entry& entry = locals.entries[own_thread_group()][name];
  while (entry.builder != std::thread::id{}) await_builder(lock, name, entry, seceded);
  if (entry.object != nullptr) {
    if (*entry.type == type) return entry.object;
    throw Error{fmt::format("the worker-local '{}' has the type {}, not {}. Give each object its own name.",
                            printable(name), demangled(entry.type->name()), demangled(type.name()))};
  }

  entry = {.builder = std::this_thread::get_id(),
           .builder_task = worker::Worker::current_task(),
           .warn_at = Clock::now() + slow_build};
  lock.unlock();
  const auto finish = [&](void* object) {
    lock.lock();
    entry = {object, &type};
    locals.changed.notify_all();
    return object;
  };
  try {
    seceded.reset();
    return finish(make(maker));
  } catch (...) {
    finish(nullptr);
    throw;
  }
}

}  // namespace weft::detail
