// Names for addresses, and the backtrace of a real crash.

#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <cstdlib>

#include "client/functions/modules.hpp"
#include "client/symbols/names.hpp"
#include "client/symbols/symbolizer.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/sanitizers.hpp"
#include "tests/support/skip.hpp"
#include "tests/unit/worker/stacks/optimised.hpp"
#include "worker/supervisor/backtrace.hpp"
#include "worker/supervisor/crash_recorder.hpp"

using namespace weft::detail;
using Catch::Matchers::Matches;

namespace {

std::uintptr_t address_of_store() { return reinterpret_cast<std::uintptr_t>(&optimised::store); }

void call_store_with_null() { optimised::store(nullptr); }

}  // namespace

TEST_CASE("a short name has no result, parameters or template arguments") {
  const auto [declaration, name] = GENERATE(table<std::string, std::string>({
      {"main", "main"},
      {"long math::twice<long>(long) const", "math::twice"},
      {"(anonymous namespace)::parse[abi:cxx11](char const*) [clone .cold]", "parse"},
      {"std::vector<int, std::allocator<int> > const& pick<std::pair<int, int> >(int (*)(int)) &&", "pick"},
      {"Grid::step() const::{lambda(int, int)#2}::operator()(int, int) const", "Grid::step::{lambda#2}::operator()"},
      {"bool operator< <Key<3> >(Key<3> const&, Key<3> const&)", "operator<"},
      {"std::ostream::operator<<(int)", "std::ostream::operator<<"},
      {"operator new[](unsigned long)", "operator new[]"},
      {"Handle::operator bool() const", "Handle::operator bool"},
      {"unsigned int constant<((1)>(2))>(my_operator<int>)", "constant"},
      {"decltype ({parm#1}->x) get<Point*>(Point*)", "get"},
      {"broken<(", "broken"},
  }));
  CHECK(short_name(declaration) == name);
}

TEST_CASE("a name for source code keeps its template arguments") {
  CHECK(name_with_template_arguments("long (anonymous namespace)::twice<(anonymous namespace)::A, 2>(long) const") ==
        "twice<A, 2>");
}

TEST_CASE("a file that has been replaced by another build gives no names") {
  Module module = main_module();
  CHECK(Symbolizer{{module}}.function_at(address_of_store()) == "optimised::store(int*)");
  module.build_id = "another";
  CHECK(Symbolizer{{module}}.frames_at(address_of_store()).back().function.empty());
}

TEST_CASE("missing debug information is not asked of debuginfod") {
  ::setenv("DEBUGINFOD_URLS", "file:///nonexistent", 1);
  Symbolizer symbolizer{loaded_modules()};
  for (const Module& module : loaded_modules()) CHECK(symbolizer.frames_at(module.start).size() == 1);
  CHECK(::dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NOLOAD) == nullptr);
}

TEST_CASE("a backtrace has lines and inlined calls where there is debug information, and names elsewhere") {
  if (is_sanitized) return skip("the sanitizer would report the crash itself");
  const supervisor::SharedControlBlock block;
  const pid_t child = ::fork();
  if (child == 0) {
    const rlimit no_core{};
    ::setrlimit(RLIMIT_CORE, &no_core);
    supervisor::record_crashes(*block);
    call_store_with_null();
    ::_exit(0);
  }
  REQUIRE(::waitpid(child, nullptr, 0) == child);
  const std::string text = supervisor::readable_backtrace(block->backtrace.view(), "/proc/self/exe");
  CHECK_THAT(
      text, Matches(R"(  #0 optimised::inlined_store at \S*optimised.cpp:)" + std::to_string(optimised::line_of_store) +
                    R"( \(inlined\)\n)" + R"(  #1 optimised::store\(int\*\) at \S*optimised.cpp:\d+\n)" +
                    R"(  #2 \(anonymous namespace\)::call_store_with_null\(\) at [^]*)"));
}

TEST_CASE("a backtrace survives a missing program and an overwritten record") {
  CHECK(supervisor::readable_backtrace("1000 1234 \n", "/nonexistent/app") == "  #0 ? at app+0x234");
  CHECK_THAT(supervisor::readable_backtrace("9 1 /etc/passwd\n0 ffffffffffffffff /\n\xff", "/proc/self/exe"),
             ContainsSubstring("#1 ?"));
}
