#pragma once

#include <array>
#include <string>

#include "common/os/file_descriptor.hpp"
#include "worker/exec/exec.hpp"

namespace weft::detail::external {

/// The standard input, output and error of one run of a command.
class Streams {
 public:
  /// Opens them, and puts the command's ends in `theirs`. Throws Error.
  Streams(const ExecOptions& options, const std::string& folder, const OutputTap& tap,
          std::array<FileDescriptor, 3>& theirs);

  /// Our end of stream 1 or 2, or -1 if it goes to a file.
  [[nodiscard]] int pipe(int stream) const { return captures_.at(stream - 1).pipe.get(); }
  /// Takes what has been written to it.
  void read(int stream);

  /// The last lines of the standard error, wherever that went.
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

}  // namespace weft::detail::external
