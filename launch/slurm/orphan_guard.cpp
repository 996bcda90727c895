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
// descriptor 3 makes the guard exit, and the end of that stream makes it cancel the jobs. It searches at least four
// times, since Slurm may still be recording a job, and then for as long as squeue fails or shows one. The marks around
// the script and the id set them apart from whatever a site's wrapper prints.
constexpr const char* guard_script = R"sh(trap '' HUP INT QUIT TERM
{
  read -r _ <&3 && exit
  escape=$(printf '\033')
  for pause in 0 1 5 20 30 30 60 60 120 300 300; do
    sleep "$pause"
    listing=$(timeout -s KILL 60 squeue --all --user="$2" --format='<%o>%i<' | sed "s/$escape[[(][0-9;]*[A-Za-z]//g")
    jobs=$(printf '%s\n' "$listing" | while read -r line; do
      id=${line#*"<$1>"}
      [ "$id" = "$line" ] || printf '%s\n' "${id%%<*}"
    done | grep -x '[0-9][0-9]*')
    if [ -n "$jobs" ]; then
      timeout -s KILL 60 scancel $jobs
    elif [ "$pause" -ge 20 ]; then
      case $listing in *'>JOBID<'*) exit ;; esac
    fi
  done
} &)sh";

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
