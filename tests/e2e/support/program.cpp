#include "tests/e2e/support/program.hpp"

#include <unistd.h>

#include <cstdlib>
#include <string>
#include <vector>

namespace e2e {
namespace {

int argument_count = 0;
char** arguments = nullptr;

}  // namespace

void enter(int argc, char** argv) {
  argument_count = argc;
  arguments = argv;
  if (std::getenv("WEFT_WORKER_FD") != nullptr || std::getenv("WEFT_GPU_PROBE") != nullptr)
    static_cast<void>(weft::init(argc, argv));
}

void clean_environment() {
  const std::vector<std::string> entries = [] {
    std::vector<std::string> all;
    for (char** entry = environ; *entry != nullptr; ++entry) all.emplace_back(*entry);
    return all;
  }();
  for (const std::string& entry : entries) {
    const std::string name = entry.substr(0, entry.find('='));
    for (const char* prefix : {"WEFT_", "SLURM_", "OMPI_", "PMI_", "PMIX_"}) {
      if (name.starts_with(prefix) && name != "WEFT_LOG_LEVEL" && name != "WEFT_IN_PROCESS") ::unsetenv(name.c_str());
    }
  }
  ::setenv("WEFT_GPUS", "none", 1);  // So that a machine with GPUs has as many workers as one without.
}

weft::Client start(const weft::Options& options) { return weft::init(argument_count, arguments, options); }

weft::Client local_cluster(int workers, int slots) {
  return start({.nworkers = workers, .nthreads = slots, .name = "w"});
}

}  // namespace e2e
