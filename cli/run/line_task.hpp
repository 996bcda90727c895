#pragma once

#include <string>

#include <weft/client.hpp>

#include "cli/run/command_file.hpp"

namespace weft::detail::cli {

/// The paths that all the commands of a run share. `folder` is their working folder. `folder` and `output` are
/// absolute.
struct RunPaths {
  std::string shell;
  std::string folder;
  std::string output;

  /// The path of the line's output files, without ".out" or ".err". A thousand lines share a folder.
  [[nodiscard]] std::string stem_for(std::size_t line) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(shell, folder, output);
  }
};

/// How one command ended.
struct LineOutcome {
  bool succeeded = false;
  bool has_output = false;
  std::string summary{};  ///< Completes "line 7 ...".
  std::string detail{};   ///< The end of the command's standard error, or why it could not run.

  template <class Archive>
  void serialize(Archive& archive) {
    archive(succeeded, has_output, summary, detail);
  }
};

/// Submits the command as a task. The task throws if the command fails, so that retries and the dashboard treat it like
/// any other failure.
[[nodiscard]] Future<LineOutcome> submit_line(const Client& client, const Line& line, const RunPaths& paths);

/// Returns the task's result, or its failure as an outcome. Throws only ConnectionLost.
[[nodiscard]] LineOutcome outcome_of(const Future<LineOutcome>& future, const Line& line, const RunPaths& paths);

}  // namespace weft::detail::cli
