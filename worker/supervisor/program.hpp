#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/os/file_descriptor.hpp"
#include "common/os/process.hpp"

namespace weft::detail::supervisor {

/// What workers inherit from the client whose program they run, besides the program and its arguments.
struct ClientRun {
  std::uint64_t id = 0;  ///< Zero if the supervisor has its own program.
  std::string folder{};
  Environment variables{};  ///< Added to the supervisor's environment.
};

/// The program that workers run. It is held open, so a worker that is restarted after a rebuild is still the old build.
class Program {
 public:
  /// `path` is looked up in PATH unless it has a slash. `arguments` is all of argv. Throws Error.
  Program(const std::string& path, std::vector<std::string> arguments, ClientRun run = {});

  /// Returns the path to execute: the original path if it still names the same file, or else the descriptor's path in
  /// /proc.
  [[nodiscard]] std::string executable() const;
  /// Like `executable`, but returns a path that another process can read.
  [[nodiscard]] std::string readable_path() const;
  [[nodiscard]] const std::vector<std::string>& arguments() const { return arguments_; }
  [[nodiscard]] const ClientRun& run() const { return run_; }

 private:
  [[nodiscard]] bool is_at_its_path() const;

  std::string path_;
  std::vector<std::string> arguments_;
  ClientRun run_;
  FileDescriptor file_;
};

}  // namespace weft::detail::supervisor
