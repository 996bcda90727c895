#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <future>
#include <thread>

#include "scheduler/checkpoint/database.hpp"
#include "scheduler/checkpoint/maintenance.hpp"
#include "tests/support/skip.hpp"
#include "tests/unit/scheduler/checkpoint/fixtures.hpp"

namespace weft::detail::checkpoint {
namespace {

using namespace std::chrono_literals;

constexpr LeaseTimes short_times{.renewal_interval = 20ms, .timeout = 100ms};
constexpr const char* from_another_node =
    "weft checkpoint lock 1\ntoken=t\nhost=cn7\npid=12\njob=345\nkernel=cn7 1\nbeat=009000000000000\n";

// Makes locking fail as on Lustre mounted with noflock, for this thread and the threads that it starts.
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

TEST_CASE_METHOD(CheckpointFolder, "a file system without locks keeps results, and still has one writer") {
  std::async(std::launch::async, [&] {
    if (!lose_kernel_locks()) {
      skip("no seccomp filter can be set here.");
      return;
    }
    SyncStore{file}.fill(0, 2, 8);
    CHECK_FALSE(can_lock(file));
    CHECK(same(SyncStore{file}.get(1), value_of(1, 8)));
    const Database first{Paths{file}, short_times};
    CHECK_THROWS_WITH(Database(Paths{file}, {.renewal_interval = 20ms, .timeout = 30s}),
                      ContainsSubstring("is in use"));
  }).get();
}

TEST_CASE_METHOD(CheckpointFolder, "an owner on another node is named while its lock keeps changing") {
  const std::string lock = write(file + "-lock", from_another_node);
  const std::jthread owner{[&](const std::stop_token& stop) {
    for (int beat = 0; !stop.stop_requested(); ++beat) {
      overwrite(lock, std::strlen(from_another_node) - 8, std::to_string(1'000'000 + beat));
      std::this_thread::sleep_for(5ms);
    }
  }};
  CHECK_THROWS_WITH(Lease(Paths{file}, {.renewal_interval = 20ms, .timeout = 30s}),
                    ContainsSubstring("process 12 on cn7 (Slurm job 345)"));
}

TEST_CASE_METHOD(CheckpointFolder, "the lock files and kernel locks of a dead node are taken over") {
  SyncStore{file}.fill(0, 2, 8);
  std::vector<FileDescriptor> kernel_locks;
  const std::string lock = write(file + "-lock", from_another_node);
  SECTION("its lock file") {}
  SECTION("an empty lock file") { write(lock, ""); }
  SECTION("a claim to the lock") { write(lock + "-next", from_another_node); }
  SECTION("kernel locks too, as NFS keeps them") {
    kernel_locks.push_back(hold_kernel_lock(lock));
    kernel_locks.push_back(hold_kernel_lock(file));
  }
  CHECK(Database(Paths{file}, short_times).tables().last_row() == 2);
  CHECK(same(SyncStore{file}.get(1), value_of(1, 8)));
  CHECK(all_files().size() == 1);
}

TEST_CASE_METHOD(CheckpointFolder, "of several processes that find a dead owner, exactly one gets the lease") {
  write(file + "-lock", from_another_node);
  std::vector<std::future<std::unique_ptr<Lease>>> tries(4);
  for (auto& each : tries) {
    each = std::async(std::launch::async, [&]() -> std::unique_ptr<Lease> {
      try {
        return std::make_unique<Lease>(Paths{file}, LeaseTimes{.renewal_interval = 20ms, .timeout = 500ms});
      } catch (const Error&) {
        return nullptr;
      }
    });
  }
  for (auto& each : tries) each.wait();
  CHECK(std::ranges::count_if(tries, [](auto& each) { return each.get() != nullptr; }) == 1);
}

TEST_CASE_METHOD(CheckpointFolder,
                 "an owner that was presumed dead writes nothing more, and leaves the new lock alone") {
  {
    Database database{Paths{file}, short_times};
    std::filesystem::rename(write("next", from_another_node), file + "-lock");
    // An owner trusts its last renewal for two intervals, which is far less than the timeout for a takeover.
    std::this_thread::sleep_for(2 * short_times.renewal_interval);
    const std::vector<Record> records{{.row = 1, .source = 1}};
    CHECK_THROWS_WITH(database.commit(records, {}, {{1, {}}}), ContainsSubstring("cn7 (Slurm job 345) took it over"));
  }
  CHECK(read(file + "-lock") == from_another_node);
  CHECK(list(file).summaries.empty());
}

}  // namespace
}  // namespace weft::detail::checkpoint
