#include "worker/exec/subreaper.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>

#include <cerrno>
#include <csignal>
#include <mutex>
#include <thread>

#include "common/base/never_destroyed.hpp"
#include "common/os/fork.hpp"
#include "common/os/limits.hpp"
#include "worker/exec/process_tree.hpp"

namespace weft::detail::exec {
namespace {

/// The subreapers that wait for a command. Reusing one saves starting this program again.
struct IdlePool {
  std::mutex mutex;
  std::vector<std::unique_ptr<Subreaper>> idle;
  const std::size_t capacity = std::max(4U, std::thread::hardware_concurrency());
  const pid_t owner = ::getpid();  // A forked child must not use its parent's subreapers.
};

IdlePool& idle_pool() { return never_destroyed<IdlePool>(); }

std::unique_ptr<Subreaper> take_idle() {
  IdlePool& pool = idle_pool();
  if (pool.owner != ::getpid()) return nullptr;
  const std::lock_guard lock{pool.mutex};
  if (pool.idle.empty()) return nullptr;
  std::unique_ptr<Subreaper> subreaper = std::move(pool.idle.back());
  pool.idle.pop_back();
  return subreaper;
}

}  // namespace

std::unique_ptr<Subreaper> Subreaper::submit(const CommandRequest& request) {
  while (std::unique_ptr<Subreaper> subreaper = take_idle()) {
    if (send_request(subreaper->socket(), request)) return subreaper;
  }
  auto subreaper = std::make_unique<Subreaper>();
  if (!send_request(subreaper->socket(), request))
    throw SubreaperLost{fmt::format("cannot hand a command to the process that would run it: {}. Check `ulimit -n`.",
                                    error_text(errno))};
  return subreaper;
}

void Subreaper::return_to_pool(std::unique_ptr<Subreaper> subreaper) {
  IdlePool& pool = idle_pool();
  if (pool.owner != ::getpid()) return;
  const std::lock_guard lock{pool.mutex};
  if (pool.idle.size() < pool.capacity) pool.idle.push_back(std::move(subreaper));
}

void Subreaper::clear_pool() {
  while (take_idle() != nullptr) continue;
}

Subreaper::Subreaper() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw Error{fmt::format("cannot make a socket for running a command: {}. Raise `ulimit -n`.", error_text(errno))};
  for (const int end : ends) close_on_fork(end);
  socket_ = FileDescriptor{ends[0]};
  const FileDescriptor far_end{ends[1]};
  const FileDescriptor null_device{::open("/dev/null", O_RDWR | O_CLOEXEC)};
  Command command{.program = "/proc/self/exe",
                  .arguments = {subreaper_name},
                  .descriptors = {{0, null_device.get()}, {1, null_device.get()}, {subreaper_socket, far_end.get()}},
                  .outlives_parent = true};
  command.environment.emplace(subreaper_variable, "1");
  pid_ = spawn(command);
}

Subreaper::~Subreaper() {
  ::shutdown(socket_.get(), SHUT_RDWR);
  if (pid_ != 0) wait_for_exit(pid_);
}

void Subreaper::terminate_command() const { ::send(socket_.get(), "", 1, MSG_NOSIGNAL); }

CommandStatus Subreaper::outcome() {
  if (std::optional<CommandStatus> outcome = receive_status(socket_.get())) return *outcome;
  // Kill the command before reaping the subreaper: until then, no other session can have the subreaper's pid as its id.
  for (const pid_t pid : members_of_session(pid_)) ::kill(pid, SIGKILL);
  const std::optional<int> status = wait_for_exit(std::exchange(pid_, 0));
  throw SubreaperLost{
      fmt::format("the process that watched over the command, weft-subreaper, {}, and the command was ended with "
                  "it. Look for the cause in the worker's log and the node's.",
                  status ? describe_exit(*status) : "has ended")};
}

}  // namespace weft::detail::exec
