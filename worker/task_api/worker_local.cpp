#include <fmt/core.h>

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include <weft/error.hpp>
#include <weft/task.hpp>
#include <weft/worker_local.hpp>

#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "worker/runtime/worker.hpp"

namespace weft::detail {
namespace {

constexpr Duration look_interval = std::chrono::milliseconds{20};
constexpr Duration long_build = std::chrono::minutes{1};

struct Entry {
  void* object = nullptr;
  const std::type_info* type = nullptr;
  // While it is being built.
  std::thread::id builder{};
  const Job* job = nullptr;
  Time warn_at = never;
};

struct Locals {
  std::mutex mutex;
  std::condition_variable changed;
  std::map<std::string, Entry> entries;
};

Locals& the_locals() {
  static auto* const locals = new Locals;  // Threads may use it while the process exits.
  return *locals;
}

bool is_off_its_slot(const Job* job) {
  if (job == nullptr) return false;
  const Session::Lock lock{*Worker::instance()};
  return job->strand->state != Strand::State::running;
}

// A waiting task keeps its slot, or every queued task would be started only to wait too. But a builder that waits for
// a future has given its own slot away, and would never get one back.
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
        name, format_duration(long_build));
  }
  if (!seceded && is_off_its_slot(entry.job)) seceded.emplace();
  the_locals().changed.wait_for(lock, look_interval);
}

}  // namespace

void* find_or_build(const std::string& name, const std::type_info& type, void* (*make)(void*), void* maker) {
  Locals& locals = the_locals();
  std::optional<Seceded> seceded;  // Rejoining may wait, so it comes after the unlocking.
  std::unique_lock lock{locals.mutex};
  Entry& entry = locals.entries[name];
  while (entry.builder != std::thread::id{}) await_builder(lock, name, entry, seceded);
  if (entry.object != nullptr) {
    if (*entry.type == type) return entry.object;
    throw Error{fmt::format("the worker-local '{}' has the type {}, not {}. Give each object its own name.",
                            printable(name), demangled(entry.type->name()), demangled(type.name()))};
  }

  entry = {.builder = std::this_thread::get_id(), .job = Worker::current_job(), .warn_at = Clock::now() + long_build};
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
