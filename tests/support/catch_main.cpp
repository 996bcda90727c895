#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#endif

#include <atomic>
#include <iostream>

#include "tests/support/catch_main.hpp"
#include "tests/support/skip.hpp"

namespace {
std::atomic<bool> has_skipped = false;
}

void skip(std::string_view reason) {
  std::cout << "Skipped: " << reason << std::endl;
  has_skipped = true;
}

int run_tests(int argc, char** argv) {
  // Catch2's status counts the failed assertions, or the cases that it has listed, so it could be any number.
  const int status = Catch::Session{}.run(argc, argv);
  if (status == skipped_status) return status + 1;
  return status == 0 && has_skipped ? skipped_status : status;
}
