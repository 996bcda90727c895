// Samples of real threads. This file is not optimised, so its functions are unwound by their frame pointers.

#include <poll.h>

#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "client/functions/registry.hpp"
#include "common/base/text.hpp"
#include "tests/support/catch.hpp"
#include "tests/unit/worker/stacks/optimised.hpp"
#include "worker/profiler/profiler.hpp"
#include "worker/profiler/stack_sampler.hpp"

using namespace weft::detail;
using Catch::Matchers::Matches;
using namespace weft::detail::profiler;
using namespace std::chrono_literals;
using State = StackProfile::State;

namespace {

/// Task threads, without the rest of a worker.
struct Tasks {
  Tasks() { REQUIRE(::pipe(pipe.data()) == 0); }
  ~Tasks() {
    stop = true;
    ::close(pipe[1]);
    threads.clear();
    ::close(pipe[0]);
  }

  void start(const std::string& name, std::function<void()> body, TaskPath path = TaskPath{1}) {
    const Function* function = &functions.emplace_back(Function{.name = name});
    threads.emplace_back([this, function, path, body = std::move(body)] {
      const std::atomic<TaskPath> running{path};
      RegisteredThread thread{this, running};
      const RegisteredThread::TaskScope scope{thread, function};
      body();
    });
  }

  /// Samples until a stack in that state matches, and returns its time in the last round, which stands for a second.
  double await(const std::string& pattern, State state) {
    std::string seen;
    for (const Time deadline = Clock::now() + 30s; Clock::now() < deadline; std::this_thread::sleep_for(2ms)) {
      profile = {};
      sampler->sample(1s, profile);
      for (const auto& [stack, time] : profile.stacks()) {
        std::vector<std::string> names;
        names.reserve(stack.frames.size());
        for (const std::uint32_t frame : stack.frames) names.push_back(profile.frames()[frame].name);
        const std::string line = joined(names, ";");
        if (stack.state == state && Matches(pattern).match(line)) return to_seconds(time);
        if (seen.find(line) == seen.npos) seen += line + "\n";
      }
    }
    FAIL("no stack matches " << pattern << " among:\n" << seen);
    return 0;
  }

  std::array<int, 2> pipe{};
  std::atomic<bool> stop = false;
  std::deque<Function> functions;
  std::vector<std::jthread> threads;
  std::optional<StackSampler> sampler{StackSampler::Settings{this}};
  StackProfile profile;
};

void decoy_leaf() {}
void decoy_middle() { decoy_leaf(); }
void decoy() { decoy_middle(); }

// Its buffer still holds the return addresses of an earlier call of `decoy`.
void read_into_buffer(int descriptor) {
  std::array<char, 1000> buffer;
  while (::read(descriptor, buffer.data(), 1) > 0) continue;
}

bool eventually(const std::function<bool()>& condition) {
  for (const Time deadline = Clock::now() + 30s; Clock::now() < deadline; std::this_thread::sleep_for(2ms)) {
    if (condition()) return true;
  }
  return false;
}

bool has_profiler_thread() {
  return std::ranges::any_of(own_thread_ids(), [](pid_t id) { return name_of_thread(id) == "weft-profiler"; });
}

}  // namespace

TEST_CASE_METHOD(Tasks, "a thread that computes shows its inlined calls under its task") {
  sampler.emplace(
      StackSampler::Settings{this, 0, GENERATE(SnapshotRequest::best_clock(), SnapshotRequest::Clock::user_time)});
  start("spin", [this] { optimised::spin_until(stop); });
  CHECK(await("spin;.*optimised::spin_until;optimised::inlined_wait.*", State::computing) > 0);
}

#if defined(__x86_64__)
TEST_CASE_METHOD(Tasks, "a blocked thread is unwound, with or without frame pointers") {
  start("plain", [this] { optimised::descend(1, pipe[0]); });
  start("alloca", [this] { optimised::read_into_alloca(300, pipe[0]); });
  start("buffer", [this] {
    decoy();
    read_into_buffer(pipe[0]);
  });
  CHECK(await("plain;[^…]*optimised::descend;optimised::descend_again;optimised::descend;optimised::read_byte;.*read",
              State::blocked) == 1);
  CHECK(await("alloca;[^…]*;optimised::read_into_alloca;.*read", State::blocked) == 1);
  CHECK(await("buffer;[^…]*operator\\(\\);read_into_buffer;.*read", State::blocked) == 1);
}

TEST_CASE_METHOD(Tasks, "a very deep stack keeps its task and its innermost frames") {
  start("deep", [this] { optimised::descend(10'000, pipe[0]); });
  CHECK(await("deep;…;.*optimised::read_byte;.*read", State::blocked) == 1);
  for (const auto& [stack, time] : profile.stacks()) CHECK(stack.frames.size() <= StackProfile::max_depth);
}

TEST_CASE_METHOD(Tasks, "a few of many parked threads stand for all, and hide none that computes") {
  for (int i = 0; i < 320; ++i)
    start(
        "parent", [this] { optimised::read_byte(pipe[0]); }, TaskPath::none);
  start("spin", [this] { optimised::spin_until(stop); });
  CHECK(eventually([&] { return await("parent;.*read", State::waiting) == 320; }));
  CHECK(await("spin;.*", State::computing) > 0);
}
#endif

TEST_CASE_METHOD(Tasks, "sampling interrupts no sleep, and leaves SIGPROF alone") {
  sampler.emplace(
      StackSampler::Settings{this, 0, GENERATE(SnapshotRequest::best_clock(), SnapshotRequest::Clock::user_time)});
  static std::atomic<int> interruptions;
  std::signal(SIGPROF, [](int) { ++interruptions; });
  for (int i = 0; i < 2; ++i) {
    start("restless", [this] {
      while (!stop) {
        for (const Time until = Clock::now() + 50us; Clock::now() < until;) continue;
        const timespec brief{0, 1000};
        if (::nanosleep(&brief, nullptr) != 0 || ::ppoll(nullptr, 0, &brief, nullptr) != 0) ++interruptions;
      }
    });
  }
  for (int i = 0; i < 20; ++i) await("restless;[^(].*", State::computing);
  CHECK(interruptions == 0);
}

TEST_CASE_METHOD(Tasks, "a program's own use of the signal is respected") {
  SECTION("a handler") {
    const sighandler_t own = [](int) { std::abort(); };
    std::signal(SnapshotRequest::signal, own);
    start("spin", [this] { optimised::spin_until(stop); });
    await(R"(spin;\(no stack\))", State::computing);
    CHECK_THAT(profile.note, ContainsSubstring("SIGURG"));
    CHECK(std::signal(SnapshotRequest::signal, SIG_DFL) == own);
  }
  SECTION("a mask") {
    start("masked", [this] {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_BLOCK, &all, nullptr);
      optimised::spin_until(stop);
    });
    CHECK(await(R"(masked;\(no stack\))", State::computing) > 0);
  }
}

TEST_CASE_METHOD(Tasks, "a profiler shows only its own worker's tasks, and ends its thread when the time is up") {
  Tasks others;
  others.start("theirs", [&] { optimised::read_byte(others.pipe[0]); });
  start("ours", [this] { optimised::read_byte(pipe[0]); });
  std::mutex mutex;
  Profiler profiler{this, [&](const std::string& bytes) {
                      const std::lock_guard lock{mutex};
                      profile.merge(bytes);
                    }};
  const auto has_frame = [&](const std::string& name) {
    const std::lock_guard lock{mutex};
    return std::ranges::count(profile.frames(), name, &StackProfile::Frame::name) != 0;
  };
  CHECK(!has_profiler_thread());
  CHECK(eventually([&] {
    profiler.sample_for(300ms);
    return has_frame("ours");
  }));
  CHECK(!has_frame("theirs"));
  CHECK(eventually([] { return !has_profiler_thread(); }));
}
