#include "tests/e2e/resume/project.hpp"

#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/e2e/support/program.hpp"

namespace e2e {

Project::Project() { clean_environment(); }

Words Project::program(const Words& steps) const {
  return Words{"env", "-C", path(""), BIN_FOLDER "/resumer_" + std::to_string(revision)} + steps;
}

Words Project::weft(const Words& arguments) const {
  return Words{"env", "-C", path(""), BIN_FOLDER "/weft"} + arguments;
}

Project::Outcome Project::run(const Words& steps, int status) const {
  Process process{program(steps), variables};
  REQUIRE(process.exit_status() == status);
  return {process.output(), process.errors(), take_runs()};
}

Counts Project::take_runs() const {
  Counts counts;
  std::istringstream lines{read_file(path("runs"))};
  for (std::string function, argument; lines >> function >> argument;) ++counts[function];
  std::filesystem::remove(path("runs"));
  return counts;
}

Counts Project::stored(const std::string& file) const {
  Counts counts;
  if (!std::filesystem::exists(path(file))) return counts;
  const auto listing = nlohmann::json::parse(run_tool(weft({"checkpoint", file, "--json"})));
  for (const auto& function : listing.at("functions"))
    counts[function.at("name").get<std::string>()] = function.at("results").get<long>();
  return counts;
}

void Project::kill_everything() {
  wait_until("every process has ended", [] {
    const std::vector<pid_t> pids = descendants();
    for (const pid_t pid : pids) ::kill(pid, SIGKILL);
    return pids.empty();
  });
}

}  // namespace e2e
