#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "common/base/background_thread.hpp"

namespace weft::detail::scheduler {

/// Writes a TraceFile on a thread of its own. What the disk refuses stays in memory, and is tried again with the next
/// lines.
class TraceWriter {
 public:
  /// Blocks until the file has been made. Throws Error.
  TraceWriter(const std::string& path, const std::string& first_event);

  /// Takes an event for each line. `failure_event` is written in their place the first time that the disk refuses.
  void write(std::string lines, std::string failure_event);
  /// The bytes that have been passed to `write` and are not in the file.
  [[nodiscard]] std::uint64_t backlog() const;
  /// Returns false if the writes so far take longer than this.
  bool wait(Duration timeout) const { return thread_.wait(timeout); }  // NOLINT(modernize-use-nodiscard)
  /// Finishes the file, and warns of what it lacks. Returns whether it is complete.
  [[nodiscard]] bool close(Duration timeout);

 private:
  struct State;

  std::shared_ptr<State> state_;
  BackgroundThread thread_{"weft-trace"};
};

}  // namespace weft::detail::scheduler
