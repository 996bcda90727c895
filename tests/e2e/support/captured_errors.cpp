#include "tests/e2e/support/captured_errors.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <iostream>
#include <utility>

#include "tests/e2e/support/waiting.hpp"

namespace e2e {

CapturedErrors::CapturedErrors(std::string path)
    : path_{std::move(path)}, real_errors_{::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3)} {
  const int file = ::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  ::dup2(file, STDERR_FILENO);
  ::close(file);
}

CapturedErrors::~CapturedErrors() {
  ::dup2(real_errors_, STDERR_FILENO);
  ::close(real_errors_);
  std::cerr << text().substr(0, 20'000);
}

std::string CapturedErrors::text() const { return read_file(path_); }

int CapturedErrors::count(const std::string& words) const {
  const std::string all = text();
  int found = 0;
  for (std::size_t at = all.find(words); at != std::string::npos; at = all.find(words, at + 1)) ++found;
  return found;
}

void CapturedErrors::await(const std::string& words, int times) const {
  wait_until("standard error has " + words, [&] { return count(words) >= times; });
}

}  // namespace e2e
