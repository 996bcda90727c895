#include "cli/run/run_log.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <filesystem>

#include "common/base/number.hpp"
#include "common/base/text.hpp"
#include "common/os/limits.hpp"

namespace weft::detail::cli {
namespace {

namespace fs = std::filesystem;

// The version is in a file of its own, so that lines.tsv stays a plain table.
constexpr const char* format_line = "weft run output 1\n";
/// How many failures are shown with their error output.
constexpr int max_details = 10;
constexpr std::size_t max_numbers_in_summary = 20;
constexpr std::size_t max_name_bytes = 200;

Error folder_error(const std::string& path, int error) {
  return Error{fmt::format("cannot make {} for the commands' output: {}. Name another folder with --output.", path,
                           error_text(error))};
}

std::string as_cell(const std::string& text) {
  std::string cell;
  for (const char c : printable(text)) cell += c == '\t' ? std::string{"\\t"} : std::string{c};
  return cell.empty() ? "-" : cell;
}

}  // namespace

// Each run has a folder of its own, since after an edit a command may have the line number of another whose output is
// still wanted.
std::string make_run_folder(const std::string& parent, const std::string& command_file) {
  const std::string name =
      (command_file == "-" ? "stdin" : fs::path{command_file}.filename().string().substr(0, max_name_bytes)) + ".";
  std::error_code error;
  const fs::path root = fs::absolute(parent, error).lexically_normal();
  fs::create_directories(root, error);
  if (error) throw folder_error(parent, error.value());
  std::uint64_t last = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator{root, error}) {
    const std::string other = entry.path().filename();
    if (other.starts_with(name))
      last = std::max<std::uint64_t>(last, whole_integer<std::uint32_t>(other.substr(name.size())).value_or(0));
  }
  while (true) {
    const fs::path folder = root / (name + std::to_string(++last));
    if (fs::create_directory(folder, error)) return folder;
    if (error && error != std::errc::file_exists) throw folder_error(folder, error.value());
  }
}

RunLog::RunLog(std::string folder, std::size_t total)
    : folder_{std::move(folder)},
      table_{std::fopen((folder_ + "/lines.tsv").c_str(), "we")},
      progress_{.total = total} {
  if (!table_) throw folder_error(folder_ + "/lines.tsv", errno);
  const File format{std::fopen((folder_ + "/format").c_str(), "we")};
  if (!format || std::fputs(format_line, format.get()) == EOF || std::fflush(format.get()) != 0)
    throw folder_error(folder_ + "/format", errno);
  std::fputs("line\tresult\thow\toutput\tcommand\n", table_.get());
}

void RunLog::add_row(const Line& line, const char* result, const std::string& summary, const std::string& stem) {
  ++progress_.done;
  const std::string row =
      fmt::format("{}\t{}\t{}\t{}\t{}\n", line.number, result, as_cell(summary), as_cell(stem), as_cell(line.text));
  if (std::fputs(row.c_str(), table_.get()) == EOF) table_error_ = errno;
}

void RunLog::flush_table() {
  if (std::fflush(table_.get()) != 0) table_error_ = errno;
}

void RunLog::record(const Line& line, const LineOutcome& outcome, const std::string& stem) {
  add_row(line, outcome.succeeded ? "ok" : "failed", outcome.summary, stem);
  if (outcome.succeeded) return;
  ++progress_.failed;
  first_failures_.insert(line.number);
  if (first_failures_.size() > max_numbers_in_summary) first_failures_.erase(std::prev(first_failures_.end()));

  std::string text = fmt::format("weft: line {} {}: {}\n", line.number, printable(outcome.summary),
                                 printable(shortened(line.text, 500)));
  if (!outcome.detail.empty() && details_shown_ < max_details &&
      std::exchange(last_detail_, outcome.detail) != outcome.detail) {
    ++details_shown_;
    text += fmt::format("    {}\n", printable(outcome.detail, "\n    "));
  }
  display_.print_lines(text);
}

void RunLog::record_skipped(const Line& line, const std::string& stem) {
  add_row(line, "skipped", "succeeded in an earlier run", stem);
  ++progress_.done_before;
}

void RunLog::show_progress() {
  flush_table();
  display_.update(progress_);
}

bool RunLog::print_summary() {
  flush_table();
  std::string text = fmt::format("weft: of {}, {} succeeded", counted(progress_.total, "command"),
                                 progress_.done - progress_.failed - progress_.done_before);
  if (progress_.done_before != 0) text += fmt::format(", {} had in an earlier run", progress_.done_before);
  if (progress_.done != progress_.total)
    text += fmt::format(", {} did not {}", progress_.total - progress_.done, stopped_at_ != 0 ? "start" : "end");
  if (progress_.failed != 0) {
    std::vector<std::string> numbers;
    numbers.reserve(first_failures_.size());
    for (const std::size_t number : first_failures_) numbers.push_back(std::to_string(number));
    text += fmt::format(", and {} failed: line{} {}{}", progress_.failed, progress_.failed == 1 ? "" : "s",
                        joined(numbers), progress_.failed > numbers.size() ? " and more" : "");
  }
  if (stopped_at_ != 0)
    text += fmt::format("\nweft: nothing below the #weft wait in line {} was started, since a line above it failed",
                        stopped_at_);
  text += fmt::format("\nweft: their output, and lines.tsv, are in {}\n", printable(folder_));
  if (table_error_ != 0) text += fmt::format("weft: lines.tsv is incomplete: {}.\n", error_text(table_error_));
  display_.print_lines(text);
  return progress_.done == progress_.total && progress_.failed == 0 && table_error_ == 0;
}

}  // namespace weft::detail::cli
