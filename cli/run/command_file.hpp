#pragma once

#include <memory>
#include <optional>
#include <string>

#include <weft/options.hpp>

#include "cli/run/text_file.hpp"
#include "launch/config/settings.hpp"

namespace weft::detail::cli {

/// One command of the file, with any continuation lines.
struct Line {
  std::size_t number = 0;  ///< The command's first line in the file, from 1.
  std::string text;
  std::shared_ptr<const TaskOptions> options;  ///< Shared by the commands between two `#weft` lines.
};

/// The commands of a file. The constructor checks them all and copies them to a temporary file, so that a mistake in
/// the last line is found before anything runs, and editing the file during the run changes nothing. Only one command
/// is in memory at a time.
class CommandFile {
 public:
  /// Throws UsageError for a mistake in the file or the flags, and Error if there is no room for the copy.
  CommandFile(const std::string& path, launch::Flags flags);

  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] std::optional<Line> next();

 private:
  [[nodiscard]] TaskOptions options_after(const std::string& directive) const;
  void copy(std::size_t number, const std::string& text);

  /// The command line's flags, which each `#weft` line starts from.
  launch::Flags flags_;
  /// The options of the next command.
  std::shared_ptr<const TaskOptions> options_;
  File copy_;
  std::size_t count_ = 0;
};

}  // namespace weft::detail::cli
