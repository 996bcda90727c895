#include "worker/supervisor/sanitizer_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <span>
#include <sstream>
#include <vector>

#include "common/base/text.hpp"

namespace weft::detail::supervisor {
namespace {

using Lines = std::span<const std::string>;

constexpr std::size_t max_frames_per_stack = 12;
constexpr std::size_t max_lines = 60;
constexpr std::size_t max_line_size = 300;
constexpr std::streamoff max_log_bytes = std::streamoff{256} << 10;
constexpr std::string_view summary_mark = "SUMMARY: ";
constexpr std::string_view undefined_behaviour_mark = ": runtime error: ";

bool contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

// Drops the terminal's colour codes, which have the form ESC [ ... m.
std::vector<std::string> plain_lines(std::string_view output) {
  std::vector<std::string> lines;
  std::istringstream stream{std::string{output}};
  for (std::string line; std::getline(stream, line);) {
    for (std::size_t at = 0; (at = line.find("\x1b[", at)) != line.npos;)
      line.erase(at, std::min(line.find('m', at), line.size()) - at + 1);
    lines.push_back(std::move(line));
  }
  return lines;
}

// What follows `mark`, if that starts with a name such as "AddressSanitizer: ".
std::string_view named_after(std::string_view line, std::string_view mark) {
  const std::size_t at = line.find(mark);
  const std::string_view rest = at != line.npos ? line.substr(at + mark.size()) : "";
  return rest.substr(0, rest.find(' ')).ends_with("Sanitizer:") ? rest : "";
}

// For a report's first line: the sanitizer's name, a colon and the fault. Empty for any other line.
std::string headline(std::string_view line) {
  for (const std::string_view mark : {"ERROR: ", "WARNING: ", "FATAL: "}) {
    if (const std::string_view text = named_after(line, mark); !text.empty()) return std::string{text};
  }
  return contains(line, undefined_behaviour_mark) ? fmt::format("UndefinedBehaviorSanitizer: {}", line) : "";
}

bool is_frame(std::string_view line) { return line.starts_with("    #"); }

// Whether the frame is one through which the worker called the task, or started its thread.
bool is_workers(std::string_view frame) {
  return contains(frame, "/libweft.so") || contains(frame, "weft::detail::worker::") ||
         contains(frame, "weft::detail::invoke_function<") || contains(frame, "/weft/detail/signature.hpp") ||
         contains(frame, "/weft/detail/function.hpp");
}

// Keeps the innermost frames, up to the last that is the user's.
void add_stack(Lines frames, std::vector<std::string>& kept) {
  std::size_t count = 0;
  for (bool saw_caller = false; count < frames.size() && !(saw_caller && is_workers(frames[count])); ++count)
    saw_caller |= !is_workers(frames[count]) && !contains(frames[count], "libsanitizer/");
  const Lines shown = frames.first(std::min(count, max_frames_per_stack));
  kept.insert(kept.end(), shown.begin(), shown.end());
  if (count > shown.size()) kept.push_back(fmt::format("    ({} more)", counted(count - shown.size(), "frame")));
}

std::string excerpt(Lines lines) {
  std::vector<std::string> kept;
  for (auto line = lines.begin(); line != lines.end();) {
    const auto stack_end = std::find_if_not(line, lines.end(), is_frame);
    if (stack_end != line) {
      add_stack({line, stack_end}, kept);
      line = stack_end;
    } else if (contains(*line, "Thread T") && contains(*line, " created by ")) {
      // Where a thread was started says nothing about a task.
      line = std::find_if_not(line + 1, lines.end(), is_frame);
    } else {
      if (!trimmed(*line).empty()) kept.push_back(*line);
      ++line;
    }
  }
  if (kept.size() > max_lines) {
    kept.resize(max_lines);
    kept.emplace_back("(the rest is in the sanitizer's own output)");
  }
  for (std::string& line : kept) line = "  " + shortened(line, max_line_size);
  return joined(kept, "\n");
}

std::string end_of_file(const std::string& path) {
  std::ifstream file{path, std::ios::ate};
  file.seekg(std::max<std::streamoff>(0, file.tellg() - max_log_bytes));
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

}  // namespace

std::optional<SanitizerReport> find_sanitizer_report(std::string_view output) {
  const std::vector<std::string> lines = plain_lines(output);
  const auto last = std::find_if(lines.rbegin(), lines.rend(), [](auto& line) { return !headline(line).empty(); });
  // If the start of a long report is lost, its summary may still be there.
  const auto first = last != lines.rend() ? last.base() - 1 : lines.begin();
  const auto end =
      std::find_if(first, lines.end(), [](auto& line) { return !named_after(line, summary_mark).empty(); });
  if (last == lines.rend() && end == lines.end()) return std::nullopt;

  // UBSan's summary says only that there was undefined behaviour.
  const bool is_undefined_behaviour = last != lines.rend() && contains(*first, undefined_behaviour_mark);
  const std::string summary{end == lines.end() || is_undefined_behaviour ? headline(*first)
                                                                         : named_after(*end, summary_mark)};
  const std::size_t colon = summary.find(':');
  SanitizerReport report{summary.substr(0, colon), shortened(trimmed(summary.substr(colon + 1)), max_line_size), {}};
  if (last != lines.rend()) {
    report.details = excerpt({first, end});
    report.has_stack = std::any_of(first, end, is_frame);
  }
  return report;
}

void add_sanitizer_report(ProcessExit& exit, std::string_view output) {
  const std::string log = exit.sanitizer_log.value_or("");
  // GCC's UBSan writes to standard error even if ASan has a log file.
  std::optional<SanitizerReport> report = log.empty() ? std::nullopt : find_sanitizer_report(end_of_file(log));
  if (!report) report = find_sanitizer_report(output);
  WorkerExit& result = exit.report;
  if (!report) {
    result.how = "was stopped by a sanitizer, whose report is in " + (log.empty() ? "the worker's output" : log);
    return;
  }
  result.how = fmt::format("was stopped by {}: {}", report->sanitizer, report->summary);
  if (report->has_stack)
    result.backtrace = report->details;
  else if (!report->details.empty())
    result.backtrace = report->details + "\n" + result.backtrace;
}

}  // namespace weft::detail::supervisor
