#include "worker/supervisor/backtrace.hpp"

#include <fmt/core.h>

#include <map>
#include <sstream>
#include <vector>

#include <weft/error.hpp>

#include "common/base/text.hpp"
#include "common/os/process.hpp"

namespace weft::detail::supervisor {
namespace {

struct StackFrame {
  std::string module;  // Empty for the main program.
  std::string offset;
  std::string function;
  std::string location;
};

std::string file_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

void symbolize(const std::string& module, const std::vector<StackFrame*>& frames, Duration timeout) {
  Command command{"addr2line", {"addr2line", "--functions", "--demangle", "--exe", module}};
  for (const StackFrame* frame : frames) command.arguments.push_back(frame->offset);
  command.environment.erase("DEBUGINFOD_URLS");
  const std::vector<std::string> lines = split(run_captured(command, timeout).output, '\n');
  if (lines.size() != 2 * frames.size()) return;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    const std::string& location = lines[2 * i + 1];
    if (lines[2 * i] != "??") frames[i]->function = lines[2 * i];
    if (!location.starts_with("??") && !location.ends_with('?')) frames[i]->location = location;
  }
}

}  // namespace

std::string readable_backtrace(std::string_view text, const std::string& program) {
  std::vector<StackFrame> frames;
  std::istringstream lines{std::string{text}};
  for (StackFrame frame; std::getline(lines, frame.module, '\t') && std::getline(lines, frame.offset, '\t') &&
                         std::getline(lines, frame.function);) {
    // The frames below the user's code are only the worker's own loop.
    if (file_name(frame.module).starts_with("libweft") && !frames.empty() && frames.back().module.empty()) break;
    frame.function = demangled(frame.function);
    frames.push_back(frame);
  }

  std::map<std::string, std::vector<StackFrame*>> by_module;
  for (StackFrame& frame : frames) {
    const std::string name = file_name(frame.module);
    if (!name.starts_with("libc.") && !name.starts_with("libstdc++")) by_module[frame.module].push_back(&frame);
  }
  const Time deadline = Clock::now() + std::chrono::seconds{2};
  try {
    for (const auto& [module, members] : by_module) {
      if (Clock::now() < deadline) symbolize(module.empty() ? program : module, members, deadline - Clock::now());
    }
  } catch (const Error&) {
    // Without addr2line, the backtrace shows only offsets and exported names.
  }

  std::vector<std::string> result;
  for (const StackFrame& frame : frames) {
    const std::string offset =
        fmt::format("{}+0x{}", file_name(frame.module.empty() ? program : frame.module), frame.offset);
    result.push_back(fmt::format("  #{} {} at {}", result.size(),
                                 frame.function.empty() ? "?" : shortened(frame.function, 200),
                                 frame.location.empty() ? offset : frame.location));
  }
  return joined(result, "\n");
}

}  // namespace weft::detail::supervisor
