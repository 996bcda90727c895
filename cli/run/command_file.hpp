#pragma once

#include <memory>
#include <optional>
#include <string>

#include <weft/options.hpp>

#include "cli/run/text_file.hpp"
#include "cli/subcommand.hpp"

namespace weft::detail::command {

/// The flags that say what each command gets. A `#weft` line takes them too.
[[nodiscard]] std::vector<SettingInfo> flags_for_each_command();

struct Line {
  std::size_t number = 0;  ///< In the file, from 1.
  std::string text;
  std::shared_ptr<const TaskOptions> options;  ///< Neighbours that have the same share one.
};

/// The commands of a file. They are all checked and copied first, so that a mistake in the last line costs no run, and
/// editing the file during the run changes nothing. Only one is in memory at a time.
class CommandFile {
 public:
  /// Throws UsageError for a mistake in the file or the flags, and Error if there is no room for the copy.
  CommandFile(const std::string& path, Flags flags);

  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] std::optional<Line> next();

 private:
  [[nodiscard]] TaskOptions options_after(const std::string& directive) const;
  void copy(std::size_t number, const std::string& text);

  Flags flags_;
  std::shared_ptr<const TaskOptions> options_;
  File copy_;
  std::size_t count_ = 0;
};

}  // namespace weft::detail::command
