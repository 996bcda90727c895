#include "scheduler/cluster/run_warnings.hpp"

#include <fmt/core.h>
#include <wire.pb.h>

#include "common/base/text.hpp"
#include "common/protocol/run_environment.hpp"

namespace weft::detail::scheduler {
namespace {

using Words = google::protobuf::RepeatedPtrField<std::string>;

// Leaves out argv[0], because one program may be called by several names.
std::vector<std::string> arguments_in(const Words& command_line) {
  return {command_line.begin() + (command_line.empty() ? 0 : 1), command_line.end()};
}

std::string quoted(const Words& command_line) {
  return command_line.size() < 2 ? "none"
                                 : fmt::format("`{}`", shortened(joined(arguments_in(command_line), " "), 200));
}

}  // namespace

std::vector<std::string> warnings_for_shared_workers(const wire::Program& current, const wire::Program& joining,
                                                     bool has_left) {
  const char* other =
      has_left ? "an earlier client, whose fire_and_forget tasks still run" : "another client that is still connected";
  std::vector<std::string> differences;
  if (arguments_in(current.arguments()) != arguments_in(joining.arguments())) {
    differences.push_back(fmt::format("its command line's arguments ({}, not {})", quoted(current.arguments()),
                                      quoted(joining.arguments())));
  }
  if (const std::vector<std::string> names = differing_variables(current, joining); !names.empty())
    differences.push_back(fmt::format("its environment (which differs in {})", shortened(joined(names), 200)));
  if (has_left || !differences.empty()) differences.emplace_back("the globals that it set or read from files");

  std::vector<std::string> warnings;
  if (!differences.empty()) {
    warnings.push_back(
        fmt::format("the workers were started for {}, so this client's tasks see {}. Pass settings to tasks as "
                    "arguments, or run this program once the other has ended.",
                    other, joined(differences, " and ")));
  }
  if (joining.folder() != current.folder())
    warnings.push_back(
        fmt::format("tasks run in {}, the folder of {}. Give them absolute paths.", current.folder(), other));
  return warnings;
}

std::string warning_for_fixed_program(const std::string& worker, const wire::SupervisorHello& supervisor,
                                      const wire::Program& client, bool served_earlier_run) {
  const bool differs = arguments_in(supervisor.arguments()) != arguments_in(client.arguments());
  if (!differs && !served_earlier_run) return {};
  return fmt::format(
      "worker {} was started with --program, so it is not restarted for this run. {} Configure workers with "
      "client.setup, or start them without --program.",
      worker,
      differs ? fmt::format("Its code before weft::init saw its own command line's arguments ({}, not {}).",
                            quoted(supervisor.arguments()), quoted(client.arguments()))
              : "It keeps the globals of an earlier run, and what its code before weft::init read then.");
}

}  // namespace weft::detail::scheduler
