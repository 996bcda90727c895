#include "tests/e2e/slurm_jobs/private_slurm.hpp"

#include <cstdlib>
#include <filesystem>

#include "common/os/process.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/skip.hpp"

using namespace weft::detail;
using namespace std::chrono_literals;

bool rerun_in_private_slurm(const std::string& configuration) {
  if (environment_variable("WITH_SLURM_DIR")) return false;
  std::string name;
  for (const char c : Catch::getResultCapture().getCurrentTestName()) {
    if (c == ',' || c == '[') name += '\\';
    name += c;
  }
  Command command{WITH_SLURM, {WITH_SLURM, std::filesystem::read_symlink("/proc/self/exe"), name}};
  command.environment["WITH_SLURM_CONF"] = configuration;
  const CommandOutput inner = run_captured(command, 4min);

  for (const char* lack : {"with-slurm: missing", "with-slurm: cannot create namespaces"}) {
    if (inner.errors.find(lack) == std::string::npos) continue;
    skip(inner.errors);
    return true;
  }
  INFO(inner.errors << inner.output);
  CHECK(inner.succeeded());
  CHECK(inner.output.find("in 1 test case") != std::string::npos);
  return true;
}

std::string shell(const std::string& line, const std::string& folder) {
  Command command{"bash", {"bash", "-c", line}};
  command.folder = folder;
  const CommandOutput captured = run_captured(command, 1min);
  INFO(line << '\n' << captured.output << captured.errors);
  REQUIRE(captured.succeeded());
  return captured.output;
}
