#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "worker/supervisor/process_exit.hpp"

namespace weft::detail::supervisor {

/// The part of a sanitizer's report that belongs in an error.
struct SanitizerReport {
  std::string sanitizer;  ///< Such as "AddressSanitizer".
  std::string summary;    ///< One line, with the kind of fault and its place.
  /// The description and its stacks, bounded, and without the worker's own frames and the map of shadow memory.
  std::string details;
  bool has_stack = false;
};

/// Finds the last report in what a process has written.
[[nodiscard]] std::optional<SanitizerReport> find_sanitizer_report(std::string_view output);

/// For a worker that a sanitizer has ended: makes the exit's report say so. `output` is the end of the worker's
/// standard error. It reads the sanitizer's log file, if there is one.
void add_sanitizer_report(ProcessExit& exit, std::string_view output);

}  // namespace weft::detail::supervisor
