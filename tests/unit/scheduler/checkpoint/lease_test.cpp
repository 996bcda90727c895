#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <future>
#include <thread>

#include "scheduler/checkpoint/upkeep.hpp"
#include "scheduler/checkpoint/vault.hpp"
#include "tests/support/skip.hpp"
#include "tests/unit/scheduler/checkpoint/desk.hpp"

namespace weft::detail::checkpoint {
namespace {

using namespace std::chrono_literals;

constexpr LeaseTimes brief{.beat = 20ms, .silence = 100ms};
constexpr const char* from_another_node =
    "weft checkpoint lock 1\ntoken=t\nhost=cn7\npid=12\njob=345\nkernel=cn7 1\nbeat=009000000000000\n";

// As on Lustre that is mounted with noflock: for this thread, and those that it starts.
bool lose_kernel_locks() {
  std::vector<sock_filter> filter{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fcntl, 1, 0),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
                                  BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[1]))};
  for (const std::uint32_t command : {F_GETLK, F_SETLK, F_SETLKW, F_OFD_GETLK, F_OFD_SETLK}) {
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, command, 0, 1));
    filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS));
  }
  filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
  return ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

FileDescriptor hold_kernel_lock(const std::string& path) {
  FileDescriptor file{::open(path.c_str(), O_RDWR | O_CLOEXEC)};
  struct flock lock {};
  lock.l_type = F_WRLCK;
  REQUIRE(::fcntl(file.get(), F_OFD_SETLK, &lock) == 0);
  return file;
}

TEST_CASE_METHOD(Shelf, "a file system without locks keeps results, and still has one writer") {
  std::async(std::launch::async, [&] {
    if (!lose_kernel_locks()) {
      skip("no seccomp filter can be set here.");
      return;
    }
    Desk{file}.fill(0, 2, 8);
    CHECK_FALSE(can_lock(file));
    CHECK(same(Desk{file}.get(1), value_of(1, 8)));
    const Vault first{Paths{file}, brief};
    CHECK_THROWS_WITH(Vault(Paths{file}, {.beat = 20ms, .silence = 30s}), ContainsSubstring("is in use"));
  }).get();
}

TEST_CASE_METHOD(Shelf, "an owner on another node is named while its lock keeps changing") {
  const std::string lock = write(file + "-lock", from_another_node);
  const std::jthread owner{[&](const std::stop_token& stop) {
    for (int beat = 0; !stop.stop_requested(); ++beat) {
      overwrite(lock, std::strlen(from_another_node) - 8, std::to_string(1'000'000 + beat));
      std::this_thread::sleep_for(5ms);
    }
  }};
  CHECK_THROWS_WITH(Lease(Paths{file}, {.beat = 20ms, .silence = 30s}),
                    ContainsSubstring("process 12 on cn7 (Slurm job 345)"));
}

TEST_CASE_METHOD(Shelf, "what a dead node has left is taken over") {
  Desk{file}.fill(0, 2, 8);
  std::vector<FileDescriptor> kernel_locks;
  const std::string lock = write(file + "-lock", from_another_node);
  SECTION("its lock") {}
  SECTION("an empty one") { write(lock, ""); }
  SECTION("a claim to the lock") { write(lock + "-next", from_another_node); }
  SECTION("kernel locks too, as NFS keeps them") {
    kernel_locks.push_back(hold_kernel_lock(lock));
    kernel_locks.push_back(hold_kernel_lock(file));
  }
  CHECK(Vault(Paths{file}, brief).tables().last_row() == 2);
  CHECK(same(Desk{file}.get(1), value_of(1, 8)));
  CHECK(everything().size() == 1);
}

TEST_CASE_METHOD(Shelf, "of several that find a dead owner, one wins") {
  write(file + "-lock", from_another_node);
  std::vector<std::future<std::unique_ptr<Lease>>> tries(4);
  for (auto& each : tries) {
    each = std::async(std::launch::async, [&]() -> std::unique_ptr<Lease> {
      try {
        return std::make_unique<Lease>(Paths{file}, LeaseTimes{.beat = 20ms, .silence = 500ms});
      } catch (const Error&) {
        return nullptr;
      }
    });
  }
  for (auto& each : tries) each.wait();
  CHECK(std::ranges::count_if(tries, [](auto& each) { return each.get() != nullptr; }) == 1);
}

TEST_CASE_METHOD(Shelf, "an owner that was taken for dead writes nothing more, and leaves the new lock alone") {
  {
    Vault vault{Paths{file}, brief};
    std::filesystem::rename(write("next", from_another_node), file + "-lock");
    std::this_thread::sleep_for(2 * brief.beat);  // A lock is trusted for this long, far less than it takes to lose it.
    const std::vector<Record> records{{.row = 1, .source = 1}};
    CHECK_THROWS_WITH(vault.commit(records, {}, {{1, {}}}), ContainsSubstring("cn7 (Slurm job 345) took it over"));
  }
  CHECK(read(file + "-lock") == from_another_node);
  CHECK(list(file).holdings.empty());
}

}  // namespace
}  // namespace weft::detail::checkpoint
