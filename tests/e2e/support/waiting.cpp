#include "tests/e2e/support/waiting.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <thread>

namespace e2e {
namespace {

void write(const std::string& path, const std::string& bytes, std::ios::openmode mode) {
  std::ofstream file{path, std::ios::binary | mode};
  if (!(file << bytes << std::flush)) throw std::runtime_error{"cannot write " + path};
}

}  // namespace

void wait_until(const std::string& what, const std::function<bool()>& condition, std::chrono::milliseconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  for (auto pause = 1ms; !condition(); pause = std::min(2 * pause, 20ms)) {
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error{"waited in vain until " + what};
    std::this_thread::sleep_for(pause);
  }
}

void Tally::add() const { write(path, std::to_string(::getpid()) + '\n', std::ios::app); }

long Tally::count() const { return std::ranges::count(read_file(path), '\n'); }

void Tally::await(long wanted) const {
  wait_until(path + " counts " + std::to_string(wanted), [&] { return count() >= wanted; });
}

pid_t Tally::adder(long number) const {
  await(number);
  std::istringstream lines{read_file(path)};
  pid_t pid = 0;
  for (long line = 0; line < number; ++line) lines >> pid;
  return pid;
}

std::string read_file(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream{path, std::ios::binary}.rdbuf();
  return bytes.str();
}

void write_file(const std::string& path, const std::string& bytes) { write(path, bytes, std::ios::trunc); }

}  // namespace e2e
