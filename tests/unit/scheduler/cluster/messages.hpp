#pragma once

#include <wire.pb.h>

#include <cstdint>
#include <string>
#include <vector>

#include "common/protocol/codec.hpp"

/// The messages that members send, for the tests of ClusterCore.
namespace weft::detail::scheduler::messages {

inline wire::WorkerSpec worker_spec(const std::string& name) {
  wire::WorkerSpec spec;
  spec.set_name(name);
  encode_needs({.cpus = 1, .memory = 1000}, *spec.mutable_capacity());
  return spec;
}

inline wire::Program program(const std::string& build, std::uint64_t run = 0) {
  wire::Program result;
  result.set_build(build);
  result.set_path("/bin/" + build);
  result.set_folder("/home");
  result.set_run(run);
  return result;
}

inline wire::Envelope observer_hello() {
  wire::Envelope envelope;
  envelope.mutable_hello()->set_host("node");
  return envelope;
}

inline wire::Envelope client_hello(const std::string& build) {
  wire::Envelope envelope = observer_hello();
  *envelope.mutable_hello()->mutable_client()->mutable_program() = program(build);
  return envelope;
}

struct SupervisorOptions {
  std::uint64_t key = 1;
  std::vector<std::string> workers{"w"};
  bool follows_client = false;
  std::string job{};
};

inline wire::Envelope supervisor_hello(const SupervisorOptions& options = {}) {
  wire::Envelope envelope = observer_hello();
  wire::SupervisorHello& hello = *envelope.mutable_hello()->mutable_supervisor();
  hello.set_key(options.key);
  hello.set_follows_client(options.follows_client);
  hello.set_job(options.job);
  for (const std::string& name : options.workers) *hello.add_specs() = worker_spec(name);
  return envelope;
}

struct WorkerOptions {
  std::string name = "w";
  std::uint64_t supervisor = 1;
  std::uint32_t pid = 100;
  std::string build = "a";
  std::uint64_t run = 0;
  bool has_gpu = false;
  std::string job{};
};

inline wire::Envelope worker_hello(const WorkerOptions& options = {}) {
  wire::Envelope envelope = observer_hello();
  envelope.mutable_hello()->set_pid(options.pid);
  wire::WorkerHello& hello = *envelope.mutable_hello()->mutable_worker();
  *hello.mutable_spec() = worker_spec(options.name);
  if (options.has_gpu) hello.mutable_spec()->mutable_gpu()->set_uuid("GPU-1");
  *hello.mutable_program() = program(options.build, options.run);
  hello.set_supervisor(options.supervisor);
  hello.set_job(options.job);
  return envelope;
}

struct ExitOptions {
  std::string name = "w";
  std::uint32_t pid = 100;
  WorkerExit::Cause cause = WorkerExit::Cause::killed;
  bool no_restart = false;
};

inline wire::Envelope exit_report(const ExitOptions& options = {}) {
  wire::Envelope envelope;
  wire::WorkerExit& report = *envelope.mutable_worker_exit();
  report.set_name(options.name);
  report.set_pid(options.pid);
  report.set_cause(number(options.cause));
  report.set_how("was killed by SIGKILL");
  report.set_no_restart(options.no_restart);
  return envelope;
}

inline wire::Envelope retirement() {
  wire::Envelope envelope;
  envelope.set_retire(true);
  return envelope;
}

}  // namespace weft::detail::scheduler::messages
