#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "tests/e2e/support/waiting.hpp"

namespace e2e {

/// The fixture of every case: a folder of its own and a time limit. It fails a case that leaves a process behind.
class Sandbox {
 public:
  Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

  [[nodiscard]] std::string path(const std::string& name) const { return folder_ + "/" + name; }
  [[nodiscard]] Tally tally(const std::string& name) const { return {path(name)}; }

 private:
  std::string folder_;
};

/// The living processes that this one started, directly or not, orphans included.
[[nodiscard]] std::vector<pid_t> descendants();

/// The process's arguments, with spaces between them.
[[nodiscard]] std::string command_line(pid_t pid);

/// Throws unless `pid` is one of `descendants()`, so that a wrong number never signals an unrelated process.
void send_signal(pid_t pid, int signal);

void await_end_of(pid_t pid);

}  // namespace e2e
