#include "worker/exec/process_tree.hpp"

#include <unistd.h>

#include <csignal>

#include "tests/e2e/support/e2e.hpp"

namespace e2e {
namespace {

using namespace weft::detail::exec;

TEST_CASE_METHOD(Sandbox,
                 "a forked family is found with or without the kernel's lists and its shared pages count once") {
  const std::vector<char> shared(100 * mebibyte, 'x');
  if (::fork() == 0) {
    if (::fork() == 0) ::setsid();
    while (true) ::pause();
  }
  wait_until("both are there", [] { return descendants().size() == 2; });
  std::vector<pid_t> tree = descendants();
  CHECK(descendants_of(::getpid()) == tree);
  CHECK(descendants_by_parents(::getpid()) == tree);

  const std::uint64_t alone = memory_of({::getpid()});
  CHECK(alone >= shared.size());
  CHECK(memory_of({::getpid(), tree[0], tree[1]}) < alone * 3 / 2);
  for (const pid_t pid : tree) send_signal(pid, SIGKILL);
}

}  // namespace
}  // namespace e2e
