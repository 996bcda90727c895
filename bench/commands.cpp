// Compares `weft run` with xargs, on a file of `true` commands. Both are timed from start to exit.

#include <filesystem>
#include <fstream>

#include "bench/timing.hpp"
#include "bench/workloads.hpp"
#include "common/os/process.hpp"

namespace bench {
namespace {

namespace fs = std::filesystem;

constexpr int rounds = 3;

Result commands(const Run& run) {
  std::string folder = fs::temp_directory_path() / "weft-bench-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) throw std::runtime_error{"cannot make " + folder};
  std::ofstream file{folder + "/list"};
  for (long line = 0; line < run.size; ++line) file << "true\n";
  file.close();

  bool correct = true;
  const auto time = [&](std::vector<std::string> arguments, const std::string& expected_error_output) {
    const double start = now();
    const weft::detail::CommandOutput outcome = weft::detail::run_captured(
        {.program = arguments.front(), .arguments = arguments, .folder = folder}, std::chrono::hours{1});
    correct &= outcome.succeeded() && outcome.errors.find(expected_error_output) != std::string::npos;
    return now() - start;
  };
  const std::string weft = fs::read_symlink("/proc/self/exe").replace_filename("weft");
  std::vector<double> weft_times;
  std::vector<double> xargs_times;
  for (int round = 0; round < rounds; ++round) {
    xargs_times.push_back(
        time({"xargs", "-a", "list", "-d", "\n", "-n1", "-P" + std::to_string(slots), "/bin/sh", "-c"}, ""));
    weft_times.push_back(time({weft, "run", "list", "--nthreads", std::to_string(slots)},
                              ", " + std::to_string(run.size) + " succeeded\n"));
  }
  fs::remove_all(folder);

  const auto count = static_cast<double>(run.size);
  return {run.size,
          median(weft_times),
          count / median(weft_times),
          "commands/s",
          correct,
          {{"xargs_rate", count / median(xargs_times)}, {"share_of_xargs", median(xargs_times) / median(weft_times)}}};
}

const Registration registration{{"commands", 10'000, commands, false}};

}  // namespace
}  // namespace bench
