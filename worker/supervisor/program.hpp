#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/os/file_descriptor.hpp"
#include "common/os/process.hpp"

namespace weft::detail {

/// What the workers that follow a client take from it, besides its program and arguments.
struct ClientRun {
  std::uint64_t id = 0;  ///< Zero for a program that is the supervisor's own.
  std::string folder{};
  Environment variables{};  ///< On top of the supervisor's.
};

/// The program that workers run. It is held open, so a worker that is restarted after a rebuild is still the old build.
class Program {
 public:
  /// `path` is looked up in PATH unless it has a slash. `arguments` is all of argv. Throws Error.
  Program(const std::string& path, std::vector<std::string> arguments, ClientRun run = {});

  /// What to execute: its path while that still leads to it, or else its descriptor.
  [[nodiscard]] std::string executable() const;
  /// The same, for another process to read.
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

}  // namespace weft::detail
