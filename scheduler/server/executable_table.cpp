#include "scheduler/server/executable_table.hpp"

#include <map>
#include <utility>

#include "scheduler/server/pinned_program.hpp"

namespace weft::detail::scheduler {

// Only the I/O thread uses this.
struct ExecutableTable::Programs {
  void begin_run(const BeginRun& run) {
    if (std::exchange(build, run.build) != run.build) current.reset();
    if (const auto held = queued.find(run.client); held != queued.end() && !current)
      current.emplace(std::move(held->second));
    if (!current) current.emplace(run.path);
    if (run.pinning == BeginRun::Pinning::immediately) current->pin();
  }

  std::map<MemberId, PinnedProgram> queued;
  std::string build;  // Of the current run, or else of the last one.
  std::optional<PinnedProgram> current;
};

ExecutableTable::ExecutableTable(EventLoop& loop)
    : programs_{std::make_shared<Programs>()}, io_{loop, "weft-programs"} {}

void ExecutableTable::hold(MemberId client, const std::string& path) {
  is_used_ = true;
  held_.insert(client);
  io_.thread().post([programs = programs_, client, path] { programs->queued.try_emplace(client, path); });
}

void ExecutableTable::release(MemberId client) {
  if (held_.erase(client) != 0) io_.thread().post([programs = programs_, client] { programs->queued.erase(client); });
}

void ExecutableTable::begin_run(const BeginRun& run) {
  if (run.pinning == BeginRun::Pinning::none) return;
  is_used_ = true;
  io_.thread().post([programs = programs_, run] { programs->begin_run(run); });
}

void ExecutableTable::pin_current(std::function<void(const std::optional<std::string>&)> done) {
  if (!is_used_) return done(std::nullopt);
  const auto path = std::make_shared<std::optional<std::string>>();
  io_.run(
      [programs = programs_, path] {
        if (programs->current) *path = programs->current->pin();
      },
      [path, done = std::move(done)] { done(*path); });
}

void ExecutableTable::close() {
  if (!std::exchange(is_used_, false)) return;
  io_.thread().post([programs = programs_] {
    programs->current.reset();
    programs->queued.clear();
  });
  io_.thread().wait(std::chrono::seconds{2});
}

}  // namespace weft::detail::scheduler
