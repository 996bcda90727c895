// The functions with which a task asks about itself, gets a client, and secedes.

#include <fmt/core.h>

#include <weft/error.hpp>
#include <weft/task.hpp>

#include "worker/runtime/worker.hpp"

namespace weft {
namespace {

using detail::worker::Worker;

[[noreturn]] void outside_a_task(const char* function, const char* fix) {
  throw Error{fmt::format("{} was called outside a task. {}", function, fix)};
}

bool try_to_secede() { return Worker::instance() != nullptr && Worker::instance()->executor().secede(); }

}  // namespace

Client get_client() {
  if (Worker::instance() == nullptr) outside_a_task("weft::get_client()", "Use the Client that weft::init returned.");
  return Worker::instance()->session().non_owning_client();
}

void secede() { try_to_secede(); }

void rejoin() {
  if (Worker::instance() != nullptr) Worker::instance()->executor().rejoin();
}

Seceded::Seceded() : outermost_{try_to_secede()} {}

Seceded::~Seceded() {
  if (outermost_) rejoin();
}

std::string this_task::worker_name() {
  if (Worker::instance() == nullptr)
    outside_a_task("weft::this_task::worker_name()", "Submit the function instead of calling it.");
  return Worker::instance()->name();
}

int this_task::attempt() {
  const detail::worker::LocalTask* task = Worker::current_task();
  if (task == nullptr) outside_a_task("weft::this_task::attempt()", "Call it on the task's own thread.");
  return static_cast<int>(task->attempt);
}

bool this_task::stop_requested() {
  const detail::worker::LocalTask* task = Worker::current_task();
  return task != nullptr && task->stopped();
}

}  // namespace weft
