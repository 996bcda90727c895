#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "common/base/text.hpp"
#include "common/os/process.hpp"
#include "tests/support/catch.hpp"

inline std::string this_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

/// Returns a command that runs `program` under with-fake-gpus, without the variables of any Slurm job.
inline weft::detail::Command with_fake_gpus(std::string_view options, const std::string& program) {
  weft::detail::Command command{WITH_FAKE_GPUS, weft::detail::split(options, ' ')};
  command.arguments.insert(command.arguments.begin(), command.program);
  command.arguments.insert(command.arguments.end(), {"--", program});
  std::erase_if(command.environment, [](const auto& variable) {
    return variable.first.starts_with("SLURM") || variable.first.starts_with("CUDA_") ||
           variable.first.starts_with("OMPI_") || variable.first == "WEFT_GPUS";
  });
  command.environment["WEFT_FAKE_GPUS_LIBRARIES"] = FAKE_LIBRARIES;
  return command;
}

/// Runs the current test case again in a child process that has the stand-in libraries, since libraries can be replaced
/// only when a process starts. Returns true in that child and false in the parent. A test calls it first, and returns
/// if the result is false.
inline bool on_fake_node(std::string_view options, weft::detail::Duration limit = std::chrono::seconds{120}) {
  if (weft::detail::environment_variable("WEFT_TEST_ON_FAKE_NODE")) return true;
  weft::detail::Command command = with_fake_gpus(options, this_program());
  std::string& name = command.arguments.emplace_back();
  for (const char c : Catch::getResultCapture().getCurrentTestName()) name += c == ',' ? "\\," : std::string{c};
  command.environment["WEFT_TEST_ON_FAKE_NODE"] = "1";
  const weft::detail::CommandOutput run = run_captured(command, limit);
  INFO(options << '\n' << run.output << run.errors);
  CHECK(run.succeeded());
  CHECK_THAT(run.output, ContainsSubstring("All tests passed"));
  return false;
}
