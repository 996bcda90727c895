#include "worker/profiler/profiler.hpp"

#include <algorithm>
#include <ctime>
#include <mutex>
#include <random>
#include <thread>
#include <utility>

#include "common/os/limits.hpp"
#include "common/os/process.hpp"
#include "worker/profiler/stack_sampler.hpp"

namespace weft::detail::profiler {
namespace {

using namespace std::chrono_literals;

constexpr Duration max_duration = 1min;
constexpr Duration send_interval = 200ms;
constexpr Duration min_pause = 20ms;
constexpr Duration max_pause = 500ms;
// Each pause is this many times the CPU time of the round before, so sampling takes a twentieth of a core.
constexpr int pause_factor = 20;

Duration own_cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

}  // namespace

struct Profiler::State {
  void run(pid_t network_thread) {
    try {
      sample(network_thread);
    } catch (const std::exception& error) {
      const std::lock_guard lock{mutex};
      send_failure(error);
    }
  }

  void sample(pid_t network_thread) {
    const auto sampler = std::make_unique<StackSampler>(StackSampler::Settings{worker, network_thread});
    std::minstd_rand random;
    // Pauses of one length could fall in step with a loop of the program.
    std::uniform_real_distribution<double> jitter{0.5, 1.5};
    StackProfile profile;
    Duration pause = min_pause;
    Time last_round = Clock::now();
    while (true) {
      std::this_thread::sleep_for(pause * jitter(random));
      const Duration cpu_time_before = own_cpu_time();
      const Time now = Clock::now();
      sampler->sample(now - std::exchange(last_round, now), profile);
      std::string bytes = profile.duration >= send_interval ? std::exchange(profile, {}).encode() : "";
      pause = std::clamp(pause_factor * (own_cpu_time() - cpu_time_before), min_pause, max_pause);

      const std::lock_guard lock{mutex};
      is_running = now < until;
      if (!is_running) return;
      if (!bytes.empty()) send(std::move(bytes));
    }
  }

  void send_failure(const std::exception& error) {
    is_running = false;
    StackProfile profile;
    profile.note = "No stacks can be taken: " + with_limit(error);
    if (send) send(profile.encode());
  }

  const void* worker = nullptr;
  std::mutex mutex;  ///< Guards the rest.
  std::function<void(std::string)> send;
  Time until{};
  bool is_running = false;
};

Profiler::Profiler(const void* worker, std::function<void(std::string)> send) : state_{std::make_shared<State>()} {
  state_->worker = worker;
  state_->send = std::move(send);
}

Profiler::~Profiler() {
  const std::lock_guard lock{state_->mutex};
  state_->until = {};
  state_->send = nullptr;
}

void Profiler::sample_for(Duration duration) {
  const std::lock_guard lock{state_->mutex};
  state_->until = std::max(state_->until, Clock::now() + std::clamp(duration, Duration{}, max_duration));
  if (std::exchange(state_->is_running, true)) return;
  try {
    start_thread_without_signals("weft-profiler", [state = state_, caller = own_thread_id()] {
      state->run(caller);
    }).detach();
  } catch (const std::exception& error) {
    state_->send_failure(error);
  }
}

}  // namespace weft::detail::profiler
