#include <vector>

#include <weft/progress.hpp>

#include "client/api/progress_display.hpp"
#include "client/session/future_state.hpp"

namespace weft::detail {
namespace {

/// Counts how many of some futures have ended, and how.
class ProgressCounter {
 public:
  explicit ProgressCounter(FutureList futures) : progress_{.total = futures.count} {
    for (std::size_t i = 0; i < futures.count; ++i) pending_.push_back(futures[i]);
    update();
    progress_.done_before = progress_.done;
  }

  // Tasks mostly end in order, so waiting for the last one wakes this thread least.
  void wait_until(Time deadline) {
    while (!pending_.empty() && wait_for(pending_.back(), to_seconds(deadline - Clock::now()))) {
      count(*pending_.back());
      pending_.pop_back();
    }
    update();
  }

  [[nodiscard]] bool complete() const { return pending_.empty(); }
  [[nodiscard]] const client::Progress& progress() const { return progress_; }

 private:
  void update() {
    std::erase_if(pending_, [&](FutureState* future) {
      if (!is_done(future)) return false;
      count(*future);
      return true;
    });
  }

  void count(const FutureState& future) {
    const bool is_cancelled = future.failed() && future.extra->failure->kind == Failure::Kind::cancelled;
    ++(is_cancelled ? progress_.cancelled : progress_.done);
    progress_.failed += future.failed() && !is_cancelled;
  }

  client::Progress progress_;
  std::vector<FutureState*> pending_;
};

}  // namespace

void show_progress(FutureList futures) {
  client::ProgressDisplay display;
  ProgressCounter counter{futures};
  do {
    counter.wait_until(display.due());
    display.update(counter.progress());
  } while (!counter.complete());
}

}  // namespace weft::detail
