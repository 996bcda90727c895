#include "common/os/process.hpp"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "common/os/file_descriptor.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"

using namespace weft::detail;
using namespace std::chrono_literals;

namespace {

Command shell(const std::string& script) { return {"sh", {"sh", "-c", script}}; }

FileDescriptor open_file(const std::string& path, int flags = O_CLOEXEC) {
  return FileDescriptor{::open(path.c_str(), O_RDONLY | flags)};
}

/// Makes the calling thread, and what it starts, see a kernel from before close_range.
bool hide_close_range() {
  sock_filter filter[]{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 436, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog program{4, filter};
  return ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

}  // namespace

TEST_CASE("a command gets its input, variables and folder, and gives its output and status") {
  const ScratchFolder folder;
  Command command = shell("cat; echo $GREETING; pwd -P >&2; exit 3");
  command.environment["GREETING"] = "hello";
  command.folder = folder.path();
  const std::string input(1 << 20, 'x');
  const CommandOutput captured = run_captured(command, 30s, input);
  CHECK((captured.output == input + "hello\n"));
  CHECK(captured.errors == folder.path().string() + "\n");
  CHECK(describe_exit(captured.wait_status.value()) == "exited with status 3");
}

TEST_CASE("a command that ignores its input raises no SIGPIPE") {
  CHECK(run_captured(shell("exec <&-; sleep 0.05"), 30s, std::string(1 << 20, 'x')).succeeded());
}

TEST_CASE("a command is killed at its time limit, or when asked") {
  CHECK_FALSE(run_captured(shell("sleep 600"), 50ms).wait_status);
  CHECK_FALSE(run_captured(shell("yes"), 50ms).wait_status);
  std::stop_source stop;
  stop.request_stop();
  CHECK_FALSE(run_captured(shell("sleep 600"), forever, "", stop.get_token()).wait_status);
}

TEST_CASE("a process left behind does not hold up the result") {
  const CommandOutput captured = run_captured(shell("sleep 600 & echo $!"), 30s);
  REQUIRE(captured.succeeded());
  CHECK(::kill(std::stoi(captured.output), SIGKILL) == 0);
}

TEST_CASE("a command's outcome is known in a program that ignores SIGCHLD") {
  const auto previous = std::signal(SIGCHLD, SIG_IGN);
  CHECK(run_captured(shell("echo fine"), 30s).succeeded());
  CHECK_FALSE(run_captured(shell("echo broken >&2; exit 1"), 30s).succeeded());
  CHECK_FALSE(wait_for_exit(spawn(shell("true"))));
  std::signal(SIGCHLD, previous);
}

TEST_CASE("what cannot be run is an error that says why, and leaves no child") {
  const ScratchFolder folder;
  CHECK_THROWS_WITH(spawn({"weft-no-such-program", {}}), ContainsSubstring("PATH"));
  CHECK_THROWS_WITH(spawn({folder.write("text", ""), {}}), ContainsSubstring("Permission denied"));
  Command lost = shell("true");
  lost.folder = folder.path() / "absent";
  CHECK_THROWS_WITH(spawn(lost), ContainsSubstring(lost.folder));
  CHECK(::waitpid(-1, nullptr, WNOHANG) == -1);
}

TEST_CASE("a child inherits only the named descriptors, even swapped, on new and old kernels") {
  const bool old_kernel = GENERATE(false, true);
  const ScratchFolder folder;
  const FileDescriptor a = open_file(folder.write("a", "A"));
  const FileDescriptor b = open_file(folder.write("b", "B"));
  const FileDescriptor stray = open_file(folder.write("stray", ""), 0);
  const std::string own = "/proc/self/fd/";
  Command command = shell("cat " + own + std::to_string(a.get()) + " " + own + std::to_string(b.get()) +
                          "; test ! -e " + own + std::to_string(stray.get()));
  command.descriptors = {{a.get(), b.get()}, {b.get(), a.get()}};

  CommandOutput captured;
  std::thread{[&] {
    if (!old_kernel || hide_close_range()) captured = run_captured(command, 30s);
  }}.join();
  CHECK(captured.output == "BA");
  CHECK(captured.succeeded());
}

TEST_CASE("a deleted program runs through our descriptor, though the child gets another of that number") {
  const ScratchFolder folder;
  const std::string file = folder.path() / "program";
  SECTION("a binary") { std::filesystem::copy_file("/bin/sh", file); }
  SECTION("a script") { folder.write_script("program", "eval \"$2\""); }
  const FileDescriptor program = open_file(file);
  const FileDescriptor other = open_file("/dev/null");
  std::filesystem::remove(file);

  Command command = shell("echo ran");
  command.program = "/proc/self/fd/" + std::to_string(program.get());
  command.descriptors = {{program.get(), other.get()}};
  CHECK(run_captured(command, 30s).output == "ran\n");
}

TEST_CASE("a child starts with no signal blocked or ignored") {
  const auto previous = std::signal(SIGTERM, SIG_IGN);
  CommandOutput captured;
  std::thread{[&] {
    sigset_t all;
    sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, nullptr);
    captured = run_captured({"grep", {"grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"}}, 30s);
  }}.join();
  std::signal(SIGTERM, previous);
  CHECK(captured.output == "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
}

TEST_CASE("a child dies with the thread that started it") {
  pid_t pid = 0;
  std::thread{[&] { pid = spawn({"sleep", {"sleep", "600"}}); }}.join();
  CHECK(describe_exit(wait_for_exit(pid).value()) == "was killed by SIGKILL");
}

TEST_CASE("threads run commands side by side without mixing them up") {
  std::atomic<int> right = 0;
  std::vector<std::jthread> threads(4);
  int next = 0;
  for (std::jthread& thread : threads) {
    thread = std::jthread{[&right, text = std::to_string(next++)] {
      for (int i = 0; i < 20; ++i) right += run_captured({"cat", {"cat"}}, 30s, text).output == text ? 1 : 0;
    }};
  }
  threads.clear();
  CHECK(right == 80);
}
