#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "cli/run/directives.hpp"
#include "cli/run/text_file.hpp"

namespace weft::detail::cli {

/// One command of the file, with any continuation lines.
struct Line {
  std::size_t number = 0;  ///< The command's first line in the file, from 1.
  std::string text;
  std::shared_ptr<const LineOptions> options;  ///< Shared by the commands between two `#weft` lines.
  /// The line number of the last `#weft wait` above the command, or zero. Commands of one stage have the same.
  std::size_t wait_line = 0;
};

/// The commands of a file. The constructor checks them all and copies them to a temporary file, so that a mistake in
/// the last line is found before anything runs, and editing the file during the run changes nothing. Only one command
/// is in memory at a time.
class CommandFile {
 public:
  /// The largest amount of a resource that commands ask of a worker, and the `#weft` line that first does.
  struct Request {
    double amount = 0;
    std::size_t line = 0;
  };
  using Requests = std::map<std::string, Request>;

  /// `flags` are the command line's. Throws UsageError for a mistake in the file or the flags, and Error if there is no
  /// room for the copy.
  CommandFile(std::string path, launch::Flags flags);

  [[nodiscard]] std::size_t count() const { return count_; }
  /// What the command line's `--resources` gives the run as a whole.
  [[nodiscard]] const ResourceSet& run_resources() const { return run_resources_; }
  /// The other resources that commands ask for, by name.
  [[nodiscard]] const Requests& worker_requests() const { return worker_requests_; }
  [[nodiscard]] std::optional<Line> next();
  /// Throws a UsageError that names the file and the line.
  [[noreturn]] void reject(std::size_t line, const std::string& why) const;

 private:
  /// A command or a directive in the copy.
  struct Record {
    std::size_t number;
    std::string text;
  };

  void copy_file();
  void check_directives();
  void hold_one_of_each_resource();
  [[nodiscard]] std::shared_ptr<const LineOptions> options_with(launch::Flags own) const;
  void write_record(std::size_t number, std::string_view text);
  [[nodiscard]] std::optional<Record> read_record();
  void rewind();

  std::string path_;
  /// The flags that each `#weft` line starts from.
  launch::Flags flags_;
  ResourceSet run_resources_;
  Requests worker_requests_;
  File copy_;
  std::size_t count_ = 0;
  // These apply to the next command.
  std::shared_ptr<const LineOptions> options_;
  std::size_t wait_line_ = 0;
};

}  // namespace weft::detail::cli
