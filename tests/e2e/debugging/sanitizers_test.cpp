// Programs that are built with a sanitizer, against a libweft that is not.

#include <sys/personality.h>

#include "tests/e2e/by_hand/process.hpp"
#include "tests/e2e/support/e2e.hpp"

namespace e2e {
namespace {

#if defined(THREAD_SANITIZED_PROGRAM) && defined(ADDRESS_SANITIZED_PROGRAM)

// The sanitizers of GCC 12 crash at start-up under the wider address randomisation of newer kernels.
struct FixedAddresses : Sandbox {
  FixedAddresses() { ::personality(ADDR_NO_RANDOMIZE); }
};

void check_clean(const Sandbox& sandbox, const char* path, bool in_process) {
  CAPTURE(in_process);
  Variables variables{{"WEFT_CHECKPOINT", sandbox.path("results")},
                      {"WEFT_REPORT", sandbox.path("report.html")},
                      {"TSAN_OPTIONS", "atexit_sleep_ms=0"}};
  // The limit makes the workers spill. A worker process would be killed for the sanitizer's own memory.
  if (in_process) variables.merge(Variables{{"WEFT_IN_PROCESS", "1"}, {"WEFT_MEMORY_LIMIT", "16MiB"}});
  Process program{{path}, variables};
  CHECK(program.exit_status() == 0);
  CHECK(program.output() == "done\n");
  CHECK(program.errors().empty());
}

TEST_CASE_METHOD(FixedAddresses, "a race-free program is clean under ThreadSanitizer") {
  check_clean(*this, THREAD_SANITIZED_PROGRAM, GENERATE(false, true));
}

TEST_CASE_METHOD(FixedAddresses, "a correct program is clean under AddressSanitizer and LeakSanitizer") {
  check_clean(*this, ADDRESS_SANITIZED_PROGRAM, GENERATE(false, true));
}

TEST_CASE_METHOD(FixedAddresses, "ThreadSanitizer reports a race between two tasks") {
  Variables variables = GENERATE(Variables{{"WEFT_NWORKERS", "1"}, {"WEFT_NTHREADS", "2"}},
                                 Variables{{"WEFT_NWORKERS", "2"}, {"WEFT_NTHREADS", "1"}, {"WEFT_IN_PROCESS", "1"}});
  variables["TSAN_OPTIONS"] = "atexit_sleep_ms=0";
  Process program{{THREAD_SANITIZED_PROGRAM, "race"}, variables};
  program.exit_status();
  CHECK_THAT(program.errors(), ContainsSubstring("data race") && ContainsSubstring("in racing_task") &&
                                   ContainsSubstring("global 'unguarded'"));
}

#endif

}  // namespace
}  // namespace e2e
