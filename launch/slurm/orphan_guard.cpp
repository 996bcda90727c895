#include "launch/slurm/orphan_guard.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/os/limits.hpp"

namespace weft::detail::slurm {
namespace {

// The guard runs in the background, since the kernel kills weft's direct children when their parent dies. A line on
// descriptor 3 makes the guard exit, and the end of that stream makes it cancel the jobs. It repeats the search, since
// Slurm may be busy or still recording a job.
constexpr const char* guard_script = R"(trap '' HUP INT QUIT TERM
{
  read -r _ <&3 && exit
  for pause in 0 1 5 20; do
    sleep "$pause"
    squeue --all --noheader --user="$2" --format='%i %o' | while read -r id script; do
      [ "$script" != "$1" ] || echo "$id"
    done | xargs -r scancel
  done
} &)";

}  // namespace

OrphanGuard::OrphanGuard(const std::string& script_path, Environment environment) {
  try {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw Error{error_text(errno)};
    socket_ = FileDescriptor{ends[0]};
    const FileDescriptor guard_end{ends[1]};
    // The guard must not inherit this process's output, or a reader of that output would wait for the guard to exit.
    const FileDescriptor dev_null{::open("/dev/null", O_RDWR | O_CLOEXEC)};
    wait_for_exit(
        spawn({.program = "/bin/sh",
               .arguments = {"sh", "-c", guard_script, "weft-guard", script_path, std::to_string(::getuid())},
               .environment = std::move(environment),
               .descriptors = {{0, dev_null.get()}, {1, dev_null.get()}, {2, dev_null.get()}, {3, guard_end.get()}},
               .own_process_group = true}));
  } catch (const Error& error) {
    log::warning("if this process is killed, its worker jobs will be left for you to cancel: {}", error.what());
  }
}

OrphanGuard::~OrphanGuard() {
  if (socket_) ::send(socket_.get(), "\n", 1, MSG_NOSIGNAL);
}

}  // namespace weft::detail::slurm
