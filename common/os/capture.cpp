#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <string_view>
#include <weft/error.hpp>

#include "common/os/file_descriptor.hpp"
#include "common/os/limits.hpp"
#include "common/os/process.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t max_bytes_kept = 64 << 20;

struct Pipe {
  FileDescriptor read_end;
  FileDescriptor write_end;

  Pipe() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
      throw Error{fmt::format("cannot make a pipe: {}. Raise `ulimit -n`.", error_text(errno))};
    }
    read_end = FileDescriptor{ends[0]};
    write_end = FileDescriptor{ends[1]};
  }
};

void feed(FileDescriptor& pipe, std::string_view& input) {
  if (!pipe) return;
  const ssize_t written = ::write(pipe.get(), input.data(), input.size());
  if (written > 0) input.remove_prefix(static_cast<std::size_t>(written));
  if (input.empty()) pipe = {};
}

/// Takes at most a full pipe's worth, so that a command that never stops writing still meets its time limit.
void drain(FileDescriptor& pipe, std::string& text) {
  std::array<char, 16 << 10> buffer{};
  for (int round = 0; pipe && round < 64; ++round) {
    const ssize_t size = ::read(pipe.get(), buffer.data(), buffer.size());
    if (size < 0) return;
    if (size == 0) pipe = {};
    if (text.size() < max_bytes_kept) text.append(buffer.data(), static_cast<std::size_t>(size));
  }
}

}  // namespace

CommandOutput run_captured(Command command, Duration limit, const std::string& input, const std::stop_token& stop) {
  const Time deadline = Clock::now() + std::min(limit, forever);
  Pipe in;
  Pipe out;
  Pipe err;
  command.descriptors[STDIN_FILENO] = in.read_end.get();
  command.descriptors[STDOUT_FILENO] = out.write_end.get();
  command.descriptors[STDERR_FILENO] = err.write_end.get();
  command.own_process_group = true;
  const pid_t pid = spawn(command);

  // Our copy of the input's read end stays open: a pipe that has a reader never raises SIGPIPE.
  out.write_end = {};
  err.write_end = {};
  for (const FileDescriptor* ours : {&in.write_end, &out.read_end, &err.read_end}) {
    ::fcntl(ours->get(), F_SETFL, O_NONBLOCK);
  }

  CommandOutput captured;
  std::string_view unsent = input;
  while (true) {
    // The wait ends when the command exits, and not when its output closes, since a daemon that it left behind may hold
    // that open. Checking for the exit before reading ensures that all the command's output is read.
    int status = 0;
    const pid_t reaped = ::waitpid(pid, &status, WNOHANG);
    feed(in.write_end, unsent);
    drain(out.read_end, captured.output);
    drain(err.read_end, captured.errors);
    if (reaped != 0) {
      captured.wait_status = reaped == pid ? status : W_EXITCODE(captured.errors.empty() ? 0 : 1, 0);
      return captured;
    }
    if (Clock::now() >= deadline || stop.stop_requested()) {
      ::kill(-pid, SIGKILL);
      wait_for_exit(pid);
      return captured;
    }
    std::array<pollfd, 3> waits{
        {{in.write_end.get(), POLLOUT, 0}, {out.read_end.get(), POLLIN, 0}, {err.read_end.get(), POLLIN, 0}}};
    const bool exit_is_near = !out.read_end && !err.read_end;
    ::poll(waits.data(), waits.size(), exit_is_near ? 1 : 20);
  }
}

}  // namespace weft::detail
