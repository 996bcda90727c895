#include "tests/e2e/support/sandbox.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "bench/process_tree.hpp"
#include "tests/support/catch.hpp"

namespace e2e {
namespace {

constexpr unsigned case_limit_seconds = 150;

void fail_on_leaked_processes() {
  try {
    wait_until(
        "every process has ended", [] { return descendants().empty(); }, 10s);
  } catch (const std::runtime_error&) {
    for (const pid_t pid : descendants()) {
      FAIL_CHECK("process " << pid << " was left running: " << command_line(pid));
      ::kill(pid, SIGKILL);
    }
  }
  while (::waitpid(-1, nullptr, WNOHANG) > 0) continue;
}

}  // namespace

Sandbox::Sandbox() : folder_{std::filesystem::temp_directory_path() / "weft-test-XXXXXX"} {
  if (::mkdtemp(folder_.data()) == nullptr) throw std::runtime_error{"cannot make " + folder_};
  // Orphans become our children instead of init's, so they cannot escape the check.
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  const rlimit none{0, 0};
  ::setrlimit(RLIMIT_CORE, &none);
  // This bounds the calls that take no limit, such as `get`: a hang ends the program with SIGALRM.
  ::alarm(case_limit_seconds);
}

Sandbox::~Sandbox() {  // NOLINT(bugprone-exception-escape): FAIL_CHECK, unlike FAIL, does not throw.
  fail_on_leaked_processes();
  ::alarm(0);
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::vector<pid_t> descendants() {
  std::vector<pid_t> pids;
  for (const bench::ProcessState& process : bench::process_tree(::getpid())) {
    if (process.pid != ::getpid()) pids.push_back(process.pid);
  }
  return pids;
}

std::string command_line(pid_t pid) {
  std::string line = read_file("/proc/" + std::to_string(pid) + "/cmdline");
  std::ranges::replace(line, '\0', ' ');
  return line;
}

void send_signal(pid_t pid, int signal) {
  if (std::ranges::count(descendants(), pid) == 0 || ::kill(pid, signal) != 0) {
    throw std::runtime_error{"process " + std::to_string(pid) + " is not a living process of this test"};
  }
}

void await_end_of(pid_t pid) {
  wait_until("process " + std::to_string(pid) + " has ended", [&] { return !bench::process_state(pid); });
}

}  // namespace e2e
