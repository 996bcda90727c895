#include <fmt/core.h>

#include <weft/error.hpp>
#include <weft/task.hpp>

#include "worker/runtime/worker.hpp"

namespace weft {
namespace {

using detail::Worker;

[[noreturn]] void outside_a_task(const char* function, const char* fix) {
  throw Error{fmt::format("{} was called outside a task. {}", function, fix)};
}

bool try_to_secede() { return Worker::instance() != nullptr && Worker::instance()->step_aside(); }

}  // namespace

Client get_client() {
  if (Worker::instance() == nullptr) outside_a_task("weft::get_client()", "Use the Client that weft::init returned.");
  return Worker::instance()->borrowed_client();
}

void secede() { try_to_secede(); }

void rejoin() {
  if (Worker::instance() != nullptr) Worker::instance()->step_back();
}

Seceded::Seceded() : outermost_{try_to_secede()} {}

Seceded::~Seceded() {
  if (outermost_) rejoin();
}

std::string this_task::worker_name() {
  if (Worker::instance() == nullptr)
    outside_a_task("weft::this_task::worker_name()", "Submit the function instead of calling it.");
  return Worker::instance()->worker_name();
}

int this_task::attempt() {
  const detail::Job* job = Worker::current_job();
  if (job == nullptr) outside_a_task("weft::this_task::attempt()", "Call it on the task's own thread.");
  return static_cast<int>(job->attempt);
}

bool this_task::stop_requested() {
  const detail::Job* job = Worker::current_job();
  return job != nullptr && job->stopped();
}

}  // namespace weft
