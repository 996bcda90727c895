#include "worker/runtime/activity_sampler.hpp"

#include <wire.pb.h>

#include <algorithm>

namespace weft::detail::worker {
namespace {

constexpr Duration slice_length = std::chrono::milliseconds{125};
// Batches double up to this size, so a short run shows at once and a long one costs the scheduler one message a second.
constexpr std::size_t max_batch_slices = 8;

std::uint32_t microseconds(Duration span) {
  return static_cast<std::uint32_t>(std::min(to_seconds(span), 3600.0) * 1e6);
}

}  // namespace

ActivitySampler::ActivitySampler(EventLoop& loop, Handlers handlers)
    : handlers_{std::move(handlers)}, slice_timer_{loop, [this] { end_slice(); }} {}

void ActivitySampler::sample(Time now, ActivitySnapshot snapshot) {
  if (!slices_.empty()) {
    Slice& slice = slices_.back();
    const double seconds = to_seconds(now - std::exchange(slice.end, now));
    for (const auto& [function, share] : last_snapshot_.computing) slice.computing[function] += share * seconds;
    if (last_snapshot_.transferring) slice.transferring += seconds;
    if (last_snapshot_.seceded) slice.seceded += seconds;
  } else if (!snapshot.idle()) {
    slices_.push_back({now, now});
    slice_timer_.set(now + slice_length);
  }
  last_snapshot_ = std::move(snapshot);
}

void ActivitySampler::flush() {
  if (slices_.empty()) return;
  slice_timer_.set(never);
  batch_slices_ = 1;
  end_slice();
}

void ActivitySampler::end_slice() {
  handlers_.take_sample();
  const Slice& last = slices_.back();
  const Time now = last.end;
  const bool is_idle = last_snapshot_.idle() && last.computing.empty() && last.transferring == 0 && last.seceded == 0;
  if (is_idle || slices_.size() >= batch_slices_) {
    send();
    batch_slices_ = is_idle ? 1 : std::min(2 * batch_slices_, max_batch_slices);
  }
  if (is_idle) return;
  slices_.push_back({now, now});
  slice_timer_.set(now + slice_length);
}

void ActivitySampler::send() {
  const Time now = Clock::now();
  wire::Envelope envelope;
  for (const Slice& slice : slices_) {
    const double length = to_seconds(slice.end - slice.start);
    wire::Slice& row = *envelope.mutable_activity()->add_slices();
    row.set_age_us(microseconds(now - slice.start));
    row.set_length_us(microseconds(slice.end - slice.start));
    row.set_transferring(static_cast<float>(slice.transferring / length));
    row.set_seceded(static_cast<float>(slice.seceded / length));
    double total = 0;
    double longest = 0;
    for (const auto& [function, seconds] : slice.computing) {
      total += seconds;
      if (seconds > longest) row.set_function(function->name);
      longest = std::max(longest, seconds);
    }
    row.set_computing(static_cast<float>(total / length));
  }
  slices_.clear();
  handlers_.send(envelope);
}

}  // namespace weft::detail::worker
