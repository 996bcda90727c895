#pragma once

#include <string>

#include "common/os/file_descriptor.hpp"
#include "common/os/process.hpp"

namespace weft::detail::slurm {

/// A small shell process that cancels the jobs of one script if this process dies without doing so: by Ctrl-C, a crash
/// or SIGKILL. Signal handlers could not cover the last, and a library must leave them to its program.
class OrphanGuard {
 public:
  /// `environment` is for squeue and scancel. If the guard cannot be started, that is only a warning.
  OrphanGuard(const std::string& script_path, Environment environment);
  OrphanGuard(const OrphanGuard&) = delete;
  OrphanGuard& operator=(const OrphanGuard&) = delete;
  /// Ends the guard, which then cancels nothing.
  ~OrphanGuard();

 private:
  FileDescriptor lifeline_;
};

}  // namespace weft::detail::slurm
