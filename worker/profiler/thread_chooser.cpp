#include "worker/profiler/thread_chooser.hpp"

#include <algorithm>
#include <iterator>

#include "worker/profiler/thread_snapshot.hpp"

namespace weft::detail::profiler {
namespace {

constexpr std::size_t max_busy_threads = 96;
constexpr std::size_t max_resting_threads = 16;
constexpr Duration min_listing_interval = std::chrono::milliseconds{200};
// Listing tens of thousands of threads is slow, so the next listing is put off for this many times as long.
constexpr int listing_pause_factor = 50;

}  // namespace

std::vector<ThreadChooser::Choice> ThreadChooser::choose() {
  if (const Time now = Clock::now(); now >= next_listing_) {
    const std::vector<pid_t> threads = own_thread_ids();
    other_threads_ = {threads.begin(), threads.end()};
    other_threads_.erase(own_thread_id());
    next_listing_ = now + std::max(min_listing_interval, listing_pause_factor * (Clock::now() - now));
  }

  std::vector<pid_t> busy;
  std::vector<pid_t> waiting;
  std::vector<pid_t> idle;
  for (const auto& [id, worker, activity] : RegisteredThread::all()) {
    other_threads_.erase(id);
    if (worker == worker_) (activity.function == nullptr ? idle : activity.is_waiting ? waiting : busy).push_back(id);
  }
  std::vector<Choice> choices;
  choose_from(busy, max_busy_threads, choices);
  choose_from({other_threads_.begin(), other_threads_.end()}, max_busy_threads, choices);
  choose_from(waiting, max_resting_threads, choices);
  choose_from(idle, max_resting_threads, choices);
  return choices;
}

void ThreadChooser::choose_from(const std::vector<pid_t>& threads, std::size_t limit, std::vector<Choice>& choices) {
  std::vector<pid_t> chosen;
  std::sample(threads.begin(), threads.end(), std::back_inserter(chosen), limit, random_);
  for (const pid_t thread : chosen)
    choices.push_back({thread, static_cast<double>(threads.size()) / static_cast<double>(chosen.size())});
}

}  // namespace weft::detail::profiler
