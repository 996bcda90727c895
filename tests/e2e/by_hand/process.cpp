#include "tests/e2e/by_hand/process.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>
#include <iostream>
#include <stdexcept>

#include "common/base/text.hpp"
#include "common/os/process.hpp"
#include "tests/e2e/support/waiting.hpp"

namespace e2e {
namespace {

using weft::detail::FileDescriptor;

/// A file, unlike a pipe, never blocks a writer that nobody is reading.
FileDescriptor memory_file() {
  FileDescriptor file{::memfd_create("output", MFD_CLOEXEC)};
  if (!file || ::fcntl(file.get(), F_SETFL, O_APPEND) != 0) throw std::runtime_error{"cannot make a file for output"};
  return file;
}

std::string contents(const FileDescriptor& file) { return read_file("/proc/self/fd/" + std::to_string(file.get())); }

}  // namespace

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Process::Process(Words words, const Variables& variables)
    : words_{std::move(words)}, output_{memory_file()}, errors_{memory_file()} {
  weft::detail::Command command{.program = words_.at(0),
                                .arguments = words_,
                                .descriptors = {{1, output_.get()}, {2, errors_.get()}},
                                .own_process_group = true};
  for (const auto& [name, value] : variables) command.environment[name] = value;
  pid_ = weft::detail::spawn(command);
}

Process::~Process() {
  // Only this process is killed, and not its group: the tests check that its children end with it.
  if (running()) {
    ::kill(pid_, SIGKILL);
    weft::detail::wait_for_exit(pid_);
  }
  const std::string written = errors();
  if (!written.empty()) std::cerr << "--- " << weft::detail::joined(words_, " ") << '\n' << written;
}

bool Process::running() {
  int status = 0;
  if (!status_ && ::waitpid(pid_, &status, WNOHANG) == pid_) {
    status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
  return !status_;
}

int Process::exit_status() {
  wait_until("this has ended: " + weft::detail::joined(words_, " "), [&] { return !running(); });
  return status_.value();
}

std::string Process::output() const { return contents(output_); }

std::string Process::errors() const { return contents(errors_); }

void Process::await_error_text(const std::string& text) const {
  wait_until(words_[0] + " says '" + text + "'", [&] { return errors().find(text) != std::string::npos; });
}

std::string run_tool(const Words& words) {
  Process tool{words};
  if (tool.exit_status() != 0) throw std::runtime_error{weft::detail::joined(words, " ") + ": " + tool.errors()};
  return tool.output();
}

}  // namespace e2e
