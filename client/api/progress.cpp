#include <vector>

#include <weft/progress.hpp>

#include "client/api/progress_display.hpp"
#include "client/session/cell.hpp"

namespace weft::detail {
namespace {

/// How far some futures have come.
class Count {
 public:
  explicit Count(Cells cells) : total_{cells.count} {
    for (std::size_t i = 0; i < total_; ++i) pending_.push_back(cells[i]);
    update();
    done_at_start_ = total_ - pending_.size();
  }

  // Tasks mostly end in order, so waiting for the last one wakes this thread least.
  void wait_until(Time deadline) {
    while (!pending_.empty() && wait_for(pending_.back(), to_seconds(deadline - Clock::now()))) {
      failed_ += pending_.back()->current() == Cell::State::failed;
      pending_.pop_back();
    }
    update();
  }

  [[nodiscard]] bool complete() const { return pending_.empty(); }
  [[nodiscard]] Progress progress() const { return {total_, total_ - pending_.size(), failed_, done_at_start_}; }

 private:
  void update() {
    std::erase_if(pending_, [&](Cell* cell) {
      if (!is_done(cell)) return false;
      failed_ += cell->current() == Cell::State::failed;
      return true;
    });
  }

  std::size_t total_;
  std::size_t failed_ = 0;
  std::size_t done_at_start_ = 0;
  std::vector<Cell*> pending_;
};

}  // namespace

void show_progress(Cells cells) {
  ProgressDisplay display;
  Count count{cells};
  do {
    count.wait_until(display.due());
    display.update(count.progress());
  } while (!count.complete());
}

}  // namespace weft::detail
