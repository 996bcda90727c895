#include "launch/bootstrap/in_process_worker.hpp"

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <iostream>

#include "common/base/log.hpp"
#include "worker/runtime/worker.hpp"

namespace weft::detail::launch {

InProcessWorker& InProcessWorker::start(wire::WorkerLaunch launch, std::shared_ptr<Peers> peers) {
  auto* started = new InProcessWorker{std::move(launch), std::move(peers)};
  started->worker_ = &worker::Worker::start_in_process(started->launch_, *started);
  return *started;
}

void InProcessWorker::close() { worker_->close(); }

void InProcessWorker::remove_files() { worker_->remove_files(); }

std::size_t InProcessWorker::live_threads() const { return worker_->executor().live_threads(); }

void InProcessWorker::end_worker(supervisor::ControlBlock::Phase phase, const std::string& reason) {
  if (phase != supervisor::ControlBlock::Phase::finished)
    peers_->on_worker_lost(fmt::format("worker {} ended: {}", name(), reason));
}

void InProcessWorker::exit_at_gpu_error(const std::string& error) {
  log::error(
      "worker {} cannot use its GPU after a CUDA error: {}. That ends the program, since WEFT_IN_PROCESS leaves no "
      "worker "
      "process to replace. Unset that variable to have only the task fail.",
      name(), error);
  exit_beside_tasks(1);
}

worker::Outcome InProcessWorker::run_setup(const std::function<worker::Outcome()>& setup) {
  worker::Outcome outcome;
  peers_->setups.run([&] {
    outcome = setup();
    return !outcome.failure;
  });
  return outcome;
}

// The system accounts only for the whole process.
void InProcessWorker::attribute_usage(wire::Heartbeat& heartbeat) {
  heartbeat.set_resident_bytes(value_bytes_);
  heartbeat.set_cpu_time_ns(heartbeat.cpu_time_ns() / peers_->count);
}

void exit_beside_tasks(int status) {
  // The alarm ends the process if a task holds the lock of a stream.
  std::signal(SIGALRM, SIG_DFL);
  ::alarm(5);
  std::cout.flush();
  std::fflush(nullptr);
  ::alarm(0);
  ::_exit(status);
}

}  // namespace weft::detail::launch
