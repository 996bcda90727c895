// The finding of a sanitizer's report in a worker's output. tests/e2e/sanitized has real ones.

#include "worker/supervisor/sanitizer_report.hpp"

#include "tests/support/catch.hpp"

using namespace weft::detail::supervisor;
using Catch::Matchers::EndsWith;
using Catch::Matchers::StartsWith;

namespace {

const std::string summary = "SUMMARY: AddressSanitizer: stack-overflow app.cpp:3 in down\n";

}  // namespace

TEST_CASE("the last report counts, without its colours, and a deep stack is cut") {
  std::string output = "app.cpp:1:2: runtime error: an earlier warning\n";
  output += "\x1b[1m\x1b[31m==7==ERROR: AddressSanitizer: stack-overflow on address 0x1\x1b[0m\n";
  for (int i = 0; i < 250; ++i) output += "    #" + std::to_string(i) + " 0x1 in down app.cpp:3\n";
  const SanitizerReport report = find_sanitizer_report(output + summary + "Shadow bytes\n").value();
  CHECK(report.sanitizer == "AddressSanitizer");
  CHECK(report.summary == "stack-overflow app.cpp:3 in down");
  CHECK_THAT(report.details, StartsWith("  ==7==ERROR: AddressSanitizer: stack-overflow on address 0x1\n") &&
                                 EndsWith("#11 0x1 in down app.cpp:3\n      (238 frames more)"));
}

TEST_CASE("a report that has lost its start still gives its summary, beside the worker's own backtrace") {
  ProcessExit exit{.phase = ControlBlock::Phase::serving, .report = {.backtrace = "frames"}, .sanitizer_log = ""};
  add_sanitizer_report(exit, "wn app.cpp:3\n" + summary);
  CHECK(exit.report.how == "was stopped by AddressSanitizer: stack-overflow app.cpp:3 in down");
  CHECK(exit.report.backtrace == "frames");
}

TEST_CASE("without a report, the exit says where to look") {
  ProcessExit exit{.phase = ControlBlock::Phase::serving, .report = {}, .sanitizer_log = "/nonexistent/asan.7"};
  add_sanitizer_report(exit, "ERROR: not one\nSUMMARY: \n\x1b[");
  CHECK(exit.report.how == "was stopped by a sanitizer, whose report is in /nonexistent/asan.7");
}
