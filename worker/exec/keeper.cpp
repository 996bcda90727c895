#include "worker/exec/keeper.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>

#include <cerrno>
#include <csignal>
#include <mutex>
#include <thread>

#include <weft/error.hpp>

#include "common/base/text.hpp"
#include "common/os/fork.hpp"
#include "worker/exec/process_tree.hpp"

namespace weft::detail::external {
namespace {

struct Bench {
  std::mutex mutex;
  std::vector<std::unique_ptr<Keeper>> idle;
  const std::size_t room = std::max(4U, std::thread::hardware_concurrency());
  const pid_t owner = ::getpid();  // A forked child must not share its parent's keepers.
};

Bench& the_bench() {
  static auto* const bench = new Bench;  // Threads may use it while the process exits.
  return *bench;
}

std::unique_ptr<Keeper> take_idle() {
  Bench& bench = the_bench();
  if (bench.owner != ::getpid()) return nullptr;
  const std::lock_guard lock{bench.mutex};
  if (bench.idle.empty()) return nullptr;
  std::unique_ptr<Keeper> keeper = std::move(bench.idle.back());
  bench.idle.pop_back();
  return keeper;
}

}  // namespace

std::unique_ptr<Keeper> Keeper::entrust(const Errand& errand) {
  while (std::unique_ptr<Keeper> keeper = take_idle()) {
    if (send_errand(keeper->socket(), errand)) return keeper;
  }
  auto keeper = std::make_unique<Keeper>();
  if (!send_errand(keeper->socket(), errand))
    throw Error{fmt::format("cannot hand a command to the process that would run it: {}. Check `ulimit -n`.",
                            error_text(errno))};
  return keeper;
}

void Keeper::put_by(std::unique_ptr<Keeper> keeper) {
  Bench& bench = the_bench();
  if (bench.owner != ::getpid()) return;
  const std::lock_guard lock{bench.mutex};
  if (bench.idle.size() < bench.room) bench.idle.push_back(std::move(keeper));
}

Keeper::Keeper() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw Error{fmt::format("cannot make a socket for running a command: {}. Raise `ulimit -n`.", error_text(errno))};
  for (const int end : ends) close_on_fork(end);
  socket_ = FileDescriptor{ends[0]};
  const FileDescriptor far_end{ends[1]};
  const FileDescriptor nothing{::open("/dev/null", O_RDWR | O_CLOEXEC)};
  Command command{.program = "/proc/self/exe",
                  .arguments = {keeper_name},
                  .descriptors = {{0, nothing.get()}, {1, nothing.get()}, {keeper_socket, far_end.get()}},
                  .outlives_us = true};
  command.environment.emplace(keeper_variable, "1");
  pid_ = spawn(command);
}

Keeper::~Keeper() {
  ::shutdown(socket_.get(), SHUT_RDWR);
  if (pid_ != 0) wait_for_exit(pid_);
}

void Keeper::call_off() const { ::send(socket_.get(), "", 1, MSG_NOSIGNAL); }

Verdict Keeper::verdict() {
  if (std::optional<Verdict> verdict = receive_verdict(socket_.get())) return *verdict;
  // Until it is reaped, its id cannot be that of anyone else's session.
  for (const pid_t pid : members_of_session(pid_)) ::kill(pid, SIGKILL);
  const std::optional<int> status = wait_for_exit(std::exchange(pid_, 0));
  throw Error{
      fmt::format("the process that watched over the command, weft-keeper, {}, and the command was ended with "
                  "it. Look for the cause in the worker's log and the node's.",
                  status ? describe_exit(*status) : "has ended")};
}

}  // namespace weft::detail::external
