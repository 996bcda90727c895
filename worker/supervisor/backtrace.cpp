#include "worker/supervisor/backtrace.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <sstream>
#include <vector>

#include "client/symbols/names.hpp"
#include "client/symbols/symbolizer.hpp"
#include "common/base/background_thread.hpp"
#include "common/base/text.hpp"

namespace weft::detail::supervisor {
namespace {

constexpr Duration time_limit = std::chrono::seconds{2};
constexpr std::size_t max_name_size = 200;

/// One frame of the machine's stack.
struct StackFrame {
  Module module;
  std::uintptr_t address = 0;
  std::uintptr_t file_address = 0;
  std::vector<SourceFrame> calls{1};  ///< Innermost first.
};

bool is_weft(const Module& module) { return module.name.starts_with("libweft"); }

bool is_sanitizer(const Module& module) { return module.name.find("san.so") != std::string::npos; }

std::vector<StackFrame> parse(std::string_view text, const std::string& program) {
  std::vector<StackFrame> frames;
  std::istringstream lines{std::string{text}};
  StackFrame frame;
  Module& module = frame.module;
  while (lines >> std::hex >> module.start >> frame.address && lines.ignore() && std::getline(lines, module.path)) {
    if (module.path.empty()) module.path = program;
    module.name = std::filesystem::path{module.path}.filename();
    module.end = frame.address + 1;
    frame.file_address = frame.address - module.start;
    // The frames below the user's code are only the worker's own loop.
    if (is_weft(module) && !frames.empty() && !is_weft(frames.back().module) &&
        !is_system_library(frames.back().module))
      break;
    if (!frames.empty() || !is_sanitizer(module)) frames.push_back(frame);
  }
  return frames;
}

std::vector<Module> modules_of(const std::vector<StackFrame>& frames) {
  std::map<std::uintptr_t, Module> by_start;
  for (const StackFrame& frame : frames) {
    Module& module = by_start.try_emplace(frame.module.start, frame.module).first->second;
    module.end = std::max(module.end, frame.module.end);
  }
  std::vector<Module> modules;
  for (const auto& [start, module] : by_start) {
    // A faulty task may have overwritten the addresses.
    if (module.start < module.end && (modules.empty() || modules.back().end <= start)) modules.push_back(module);
  }
  return modules;
}

/// The frames, which one thread fills in while another may give up waiting for it.
struct SharedFrames {
  std::mutex mutex;
  std::vector<StackFrame> frames;
};

// Names come first, so that they are there even if the debug information takes too long.
void symbolize(std::vector<StackFrame> frames, SharedFrames& result, Time deadline) try {
  Symbolizer symbolizer{modules_of(frames)};
  for (const bool with_lines : {false, true}) {
    for (std::size_t i = 0; i < frames.size() && Clock::now() < deadline; ++i) {
      StackFrame& frame = frames[i];
      frame.file_address = symbolizer.file_address(frame.address);
      frame.calls = with_lines ? symbolizer.frames_at(frame.address)
                               : std::vector<SourceFrame>{{symbolizer.function_at(frame.address)}};
      const std::lock_guard lock{result.mutex};
      result.frames[i] = frame;
    }
  }
} catch (const std::bad_alloc&) {
  // The remaining frames keep their offsets.
}

std::string format(const std::vector<StackFrame>& frames) {
  std::vector<std::string> lines;
  std::size_t users_lines = 0;
  for (const StackFrame& frame : frames) {
    for (const SourceFrame& call : frame.calls) {
      const std::string brief = short_name(call.function);
      const std::string& name = call.function.size() <= max_name_size ? call.function : brief;
      const std::string place = call.file.empty() ? fmt::format("{}+{:#x}", frame.module.name, frame.file_address)
                                                  : fmt::format("{}:{}", call.file, call.line);
      lines.push_back(fmt::format("  #{} {} at {}{}", lines.size(), name.empty() ? "?" : shortened(name, max_name_size),
                                  place, &call == &frame.calls.back() ? "" : " (inlined)"));
      if (!is_system_library(frame.module) && !brief.starts_with("weft::detail::") && !brief.starts_with("std::"))
        users_lines = lines.size();
    }
  }
  // The templates through which weft called the task are left out.
  if (users_lines != 0) lines.resize(users_lines);
  return joined(lines, "\n");
}

}  // namespace

std::string readable_backtrace(std::string_view text, const std::string& program) {
  const auto result = std::make_shared<SharedFrames>();
  result->frames = parse(text, program);
  try {
    // The files may be huge, or on a file system that hangs.
    const BackgroundThread thread{"weft-symbols"};
    thread.post([result, frames = result->frames, deadline = Clock::now() + time_limit] {
      symbolize(frames, *result, deadline);
    });
    thread.wait(time_limit);
  } catch (const std::system_error&) {
    // Without a thread, the backtrace shows only offsets.
  }
  const std::lock_guard lock{result->mutex};
  return format(result->frames);
}

}  // namespace weft::detail::supervisor
