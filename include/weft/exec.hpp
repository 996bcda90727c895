#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <weft/error.hpp>

namespace weft {

/// How `exec` runs a program. Relative paths, the program's included, start from `folder`.
struct ExecOptions {
  /// Variables to set, on top of the worker's. `std::nullopt` removes one.
  std::map<std::string, std::optional<std::string>> environment{};
  std::string folder{};       ///< The working folder. Empty means the task's.
  std::string input{};        ///< The program's standard input.
  std::string input_file{};   ///< A file to use as standard input instead.
  std::string output_file{};  ///< A file to overwrite with standard output, which then is not in the result.
  std::string errors_file{};  ///< The same for standard error. It may be `output_file`.
  std::size_t output_limit = std::size_t{16} << 20;        ///< The result keeps this many last bytes of each stream.
  std::optional<std::chrono::duration<double>> timeout{};  ///< Measured by the wall clock.
  bool check = true;                                       ///< Whether a status other than 0, or the timeout, throws.
};

/// How a program ended. A task may return it.
struct ExecResult {
  int status = 0;  ///< As in a shell: what it exited with, or 128 plus `signal`.
  int signal = 0;  ///< The signal that killed the program, or 0.
  bool timed_out = false;
  bool truncated = false;  ///< `output` or `errors` has lost its beginning to `output_limit`.
  std::string output{};
  std::string errors{};

  template <class Archive>
  void serialize(Archive& archive) {
    archive(status, signal, timed_out, truncated, output, errors);
  }
};

/// Runs a program to its end, with the task's cores and GPU, while the task keeps its slots. The first word is looked
/// up in PATH unless it has a slash. No shell reads the words. Any thread may call it, outside a worker too.
///
/// Nothing that the program starts outlives this call, or the worker. If the task is cancelled or times out, they are
/// all ended and it throws Cancelled. It throws Error if the program cannot be started. With `check`, it also throws
/// Error for a status other than 0 and TimedOut at the timeout, both with the end of the program's standard error.
///
///     const std::string sorted = weft::exec({"sort", "-n"}, {.input = numbers}).output;
///     weft::exec({"sh", "-c", "zcat *.gz | ./align"}, {.folder = sample, .output_file = "aligned.sam"});
WEFT_API ExecResult exec(const std::vector<std::string>& command, const ExecOptions& options = {});

}  // namespace weft
