#pragma once

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <stdexcept>
#include <string>
#include <vector>

#include "tests/support/skip.hpp"

/// The Python of scripts/conda.sh, with NumPy, zarr, xarray and XGBoost. Link weft_python.

/// If it has none, this marks the case as skipped.
[[nodiscard]] inline bool has_python() {
  const bool is_there = !std::string{WEFT_TEST_TOOLS}.empty();
  if (!is_there) skip("this case needs conda-forge's Python tools. Install micromamba for ./dev test.");
  return is_there;
}

/// Starts a program, which shares this one's output.
[[nodiscard]] inline pid_t start_program(std::vector<std::string> words) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  pid_t pid = 0;
  if (::posix_spawn(&pid, arguments[0], nullptr, nullptr, arguments.data(), environ) != 0)
    throw std::runtime_error{"cannot start " + words[0]};
  return pid;
}

/// Runs a script under tests/. Throws unless it succeeds.
inline void run_python(const std::string& script, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {WEFT_TEST_TOOLS "/bin/python", "-I", "-B", WEFT_TESTS_FOLDER "/" + script});
  int status = -1;
  ::waitpid(start_program(arguments), &status, 0);
  if (status != 0) throw std::runtime_error{script + " failed"};
}
