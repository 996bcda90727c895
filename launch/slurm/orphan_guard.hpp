#pragma once

#include <string>

#include "common/os/file_descriptor.hpp"
#include "common/os/process.hpp"

namespace weft::detail::slurm {

/// A small shell process that cancels the jobs of one script if this process dies first: by Ctrl-C, a crash or SIGKILL.
/// A signal handler could not cover SIGKILL, and a library must leave signal handlers to its program.
class OrphanGuard {
 public:
  /// `environment` is for squeue and scancel. If the guard cannot be started, the constructor only logs a warning.
  OrphanGuard(const std::string& script_path, Environment environment);
  OrphanGuard(const OrphanGuard&) = delete;
  OrphanGuard& operator=(const OrphanGuard&) = delete;
  /// Ends the guard, which then cancels nothing, unless it was triggered.
  ~OrphanGuard();

  /// Has the guard cancel the jobs now, in the background. It keeps trying after this process has ended.
  void trigger() { socket_ = FileDescriptor{}; }

 private:
  /// The guard sees this socket close when the process dies.
  FileDescriptor socket_;
};

}  // namespace weft::detail::slurm
