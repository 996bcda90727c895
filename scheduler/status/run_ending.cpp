#include "scheduler/status/run_ending.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "common/base/text.hpp"

namespace weft::detail::scheduler {
namespace {

using dashboard::count_at;
using dashboard::Json;

const char* outcome_of(RunEnding::Cause cause, bool has_failures) {
  using Cause = RunEnding::Cause;
  switch (cause) {
    case Cause::finished:
      return has_failures ? "finished with failures" : "finished";
    case Cause::failed:
      return "failed";
    case Cause::terminated:
      return "terminated";
    case Cause::time_limit:
      return "out of time";
    case Cause::shutdown:
      return "shut down";
    case Cause::idle:
      break;
  }
  return "idle timeout";
}

std::string count_tasks(const Json& tasks) {
  std::string text = counted(count_at(tasks, "finished"), "task") + " finished";
  const auto add = [&](std::uint64_t count, const char* state) {
    if (count != 0) text += fmt::format(", {} {}", count, state);
  };
  add(count_at(tasks, "failed"), "failed");
  add(count_at(tasks, "cancelled"), "cancelled");
  return text;
}

}  // namespace

Json describe_ending(const RunEnding& ending, const Json& status) {
  const Json& tasks = dashboard::object_at(status, "tasks");
  return {{"outcome", outcome_of(ending.cause, count_at(tasks, "failed") != 0)},
          {"reason", ending.reason + (ending.reason.ends_with('.') ? "" : ".")},
          {"counts", count_tasks(tasks) + "."}};
}

}  // namespace weft::detail::scheduler
