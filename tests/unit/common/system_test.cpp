#include <thread>

#include "common/os/affinity.hpp"
#include "common/os/process.hpp"
#include "common/os/shell.hpp"
#include "common/os/system_files.hpp"
#include "tests/support/catch.hpp"

using namespace weft::detail;

TEST_CASE("a thread's affinity is narrowed to the CPUs that exist, and left alone if none does") {
  const std::vector<int> all = affinity_of();
  REQUIRE(!all.empty());
  constexpr int absent = 30'000;
  std::thread{[&] {
    CHECK_FALSE(set_affinity({}));
    CHECK_FALSE(set_affinity({absent}));
    CHECK(affinity_of() == all);
    CHECK(set_affinity({all.back(), absent}));
    CHECK(affinity_of() == std::vector{all.back()});
  }}.join();
  CHECK(affinity_of() == all);
}

TEST_CASE("a key is a whole first word, before spaces or a tab") {
  constexpr const char* text = "oom_kill_disable 1\nunder_oom_kill 2\noom_kill 3\nRssAnon:\t    4 kB\n";
  CHECK(keyed_number(text, "oom_kill") == 3U);
  CHECK(keyed_number(text, "RssAnon:") == 4U);
  CHECK_FALSE(keyed_number(text, "RssShmem:"));
}

TEST_CASE("a shell reads quoted words back as they were") {
  const std::string line = shell_line({"printf", "<%s>", "", "a b", "it's", "$HOME;*", "x=1"});
  CHECK(run_captured({"sh", {"sh", "-c", line}}, std::chrono::seconds{30}).output == "<><a b><it's><$HOME;*><x=1>");
  CHECK(shell_line({"a=b", "--c=d"}) == "'a=b' --c=d");
}
