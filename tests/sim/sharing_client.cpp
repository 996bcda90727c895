#include "tests/sim/sharing_client.hpp"

#include <array>

#include "tests/sim/programs.hpp"

namespace sim {

using namespace std::chrono_literals;

class SharingClient::Thread final : public Caller {
 public:
  template <class Code>
  Thread(SharingClient& own_client, Duration delay, Code code)
      : Caller{own_client}, client_{own_client}, routine_{code(*this)} {
    ++client_.running_;
    resume_after(delay);
  }

 private:
  void resume_after(Duration delay) override {
    client_.after(delay + cluster.random.up_to(20us), [this, generation = ++generation_] {
      if (generation == generation_ && resume(routine_)) end();
    });
  }
  void stay_suspended() override { ++generation_; }

  void end() {
    --client_.running_;
    try {
      routine_.await_resume();
    } catch (const Raised&) {
      return;  // The oracle has excused the failure.
    }
  }

  SharingClient& client_;
  Routine<> routine_;
  std::uint64_t generation_ = 0;  // A resumption that was arranged in an earlier generation has been replaced.
};

SharingClient::SharingClient(Cluster& cluster, PeerId peer) : Process{cluster, peer} {}

SharingClient::~SharingClient() { alive = false; }

void SharingClient::start_programs() {
  constexpr std::array programs{actor_program, actor_program, actor_program,   lock_program, lock_program,
                                queue_program, queue_program, counter_program, cycle_program};
  Random& random = cluster_.random;
  if (random.one_in(6)) {
    const Arguments setup = random_setup(random, {});
    if (setup.kind == Arguments::Kind::ordinary) futures_.add_setup(function(), {Bytes{&setup, sizeof setup}});
  }
  for (std::size_t left = 1 + random.below(4); left > 0; --left) {
    const auto program = programs.at(random.below(programs.size()));
    const std::uint64_t seed = random.next();
    Thread& thread =
        threads_.emplace_back(*this, random.up_to(20ms), [&](Caller& caller) { return program(caller, seed); });
    thread.program_index = static_cast<std::uint32_t>(cluster_.oracle.programs.size());
    cluster_.oracle.programs.push_back({.client = id});
  }
}

void SharingClient::start_cleanup() { threads_.emplace_back(*this, Duration{}, clean_up); }

}  // namespace sim
