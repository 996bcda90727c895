#pragma once

#include <array>
#include <string>

#include <weft/exec.hpp>
#include "common/os/file_descriptor.hpp"
#include "worker/exec/output_tap.hpp"

namespace weft::detail::exec {

/// The standard input, output and error of one run of a command.
class Streams {
 public:
  /// Opens the three streams, and stores the command's ends in `child_ends`. Throws Error.
  Streams(const ExecOptions& options, const std::string& folder, const OutputTap& tap,
          std::array<FileDescriptor, 3>& child_ends);

  /// Returns the read end of stream 1 or 2, or -1 if that stream goes to a file.
  [[nodiscard]] int pipe(int stream) const { return captures_.at(stream - 1).pipe.get(); }
  /// Reads the output that is waiting in the pipe of stream 1 or 2.
  void read(int stream);

  /// Returns the last lines of the standard error, whether it went to a pipe or to a file.
  [[nodiscard]] std::string end_of_errors() const;
  void move_to(ExecResult& result);

 private:
  struct Capture {
    FileDescriptor pipe;
    std::string text;
    bool cut = false;
  };

  std::size_t limit_;
  const OutputTap& tap_;
  std::string errors_path_;
  std::array<Capture, 2> captures_;
};

}  // namespace weft::detail::exec
