#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "common/base/time.hpp"
#include "common/profile/stack_profile.hpp"
#include "worker/profiler/snapshot_request.hpp"
#include "worker/profiler/stack_namer.hpp"
#include "worker/profiler/thread_chooser.hpp"
#include "worker/profiler/unwinder.hpp"

namespace weft::detail::profiler {

/// Samples one worker's threads in rounds, on the thread that calls it. It never stops a thread, or waits for one.
class StackSampler {
 public:
  struct Settings {
    const void* worker;  ///< As in RegisteredThread.
    pid_t network_thread = 0;
    SnapshotRequest::Clock clock = SnapshotRequest::best_clock();
  };

  /// Throws Error.
  explicit StackSampler(const Settings& settings) : settings_{settings}, chooser_{settings.worker} {}

  /// Adds a round that stands for the time `elapsed`. A running thread's stack is added by a later round. Throws Error.
  void sample(Duration elapsed, StackProfile& profile);

 private:
  /// All that depends on which libraries are loaded.
  struct Code {
    Code(std::vector<Module> loaded, const OwnMemory& memory)
        : modules{std::move(loaded)}, symbolizer{modules}, unwinder{symbolizer, memory} {}

    std::vector<Module> modules;
    Symbolizer symbolizer;
    Unwinder unwinder;
    StackNamer namer{symbolizer};
  };

  /// A thread that was found running, and is yet to give its stack.
  struct Pending {
    std::unique_ptr<SnapshotRequest> request;
    Time deadline;
    StackProfile::Time time;
  };

  struct Root {
    StackProfile::Frame frame;
    bool is_weft = false;  ///< The thread does weft's own work, so its waits are of no interest.
  };

  void follow_libraries();
  void collect_answers(StackProfile& profile);
  void request_stack(pid_t thread, StackProfile::Time time, bool has_handler, StackProfile& profile);
  void add(pid_t thread, const ThreadSnapshot& snapshot, bool is_running, StackProfile::Time time,
           StackProfile& profile);
  void add_without_stack(pid_t thread, const char* reason, StackProfile::Time time, StackProfile& profile) const;
  [[nodiscard]] Root root_of(pid_t thread, const std::optional<ThreadActivity>& activity) const;

  Settings settings_;
  OwnMemory memory_;
  ThreadChooser chooser_;
  std::optional<Code> code_;
  Time next_library_check_{};
  std::map<pid_t, Pending> pending_;
  ThreadSnapshot blocked_;
};

}  // namespace weft::detail::profiler
