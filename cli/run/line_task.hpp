#pragma once

#include <string>

#include <weft/client.hpp>

#include "cli/run/command_file.hpp"

namespace weft::detail::command {

/// What all the lines of a run have in common. The paths are absolute.
struct RunPlace {
  std::string shell;
  std::string folder;
  std::string output;

  /// Of the line's output files, without ".out" or ".err". A thousand lines share a folder.
  [[nodiscard]] std::string stem_for(std::size_t line) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(shell, folder, output);
  }
};

struct LineOutcome {
  bool succeeded = false;
  bool has_output = false;
  std::string how{};     ///< Completes "line 7 ...".
  std::string detail{};  ///< The end of its standard error, or why it could not run.

  template <class Archive>
  void serialize(Archive& archive) {
    archive(succeeded, has_output, how, detail);
  }
};

/// A line that fails is a task that fails, so that retries and the dashboard treat it as one.
[[nodiscard]] Future<LineOutcome> submit_line(const Client& client, const Line& line, const RunPlace& place);

/// Throws only ConnectionLost.
[[nodiscard]] LineOutcome outcome_of(const Future<LineOutcome>& future, const Line& line, const RunPlace& place);

}  // namespace weft::detail::command
