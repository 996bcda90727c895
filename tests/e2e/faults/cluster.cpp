#include "tests/e2e/faults/cluster.hpp"

#include <csignal>

#include "tests/e2e/support/queries.hpp"

namespace e2e {

Words client_command(const Tally& started, const Tally& gate) {
  return {this_program(), client_flag, started.path, gate.path};
}

void kill_worker(const weft::Client& client, const std::string& name) {
  const pid_t pid = worker_pid(client, name);
  send_signal(pid, SIGKILL);
  await_replacement(client, name, pid);
}

void await_replacement(const weft::Client& client, const std::string& name, pid_t old_pid) {
  wait_until("worker " + name + " is replaced", [&] {
    const pid_t pid = worker_pid(client, name);
    return pid != 0 && pid != old_pid;
  });
}

}  // namespace e2e
