#include <vector>

#include <weft/progress.hpp>

#include "client/api/progress_display.hpp"
#include "client/session/future_state.hpp"

namespace weft::detail {
namespace {

/// ProgressCounters how many of some futures have ended, and how many of those have failed.
class ProgressCounter {
 public:
  explicit ProgressCounter(FutureList futures) : total_{futures.count} {
    for (std::size_t i = 0; i < total_; ++i) pending_.push_back(futures[i]);
    update();
    done_at_start_ = total_ - pending_.size();
  }

  // Tasks mostly end in order, so waiting for the last one wakes this thread least.
  void wait_until(Time deadline) {
    while (!pending_.empty() && wait_for(pending_.back(), to_seconds(deadline - Clock::now()))) {
      failed_ += pending_.back()->failed();
      pending_.pop_back();
    }
    update();
  }

  [[nodiscard]] bool complete() const { return pending_.empty(); }
  [[nodiscard]] client::Progress progress() const {
    return {total_, total_ - pending_.size(), failed_, done_at_start_};
  }

 private:
  void update() {
    std::erase_if(pending_, [&](FutureState* future) {
      if (!is_done(future)) return false;
      failed_ += future->failed();
      return true;
    });
  }

  std::size_t total_;
  std::size_t failed_ = 0;
  std::size_t done_at_start_ = 0;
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
