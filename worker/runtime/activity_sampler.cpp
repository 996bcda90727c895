#include "worker/runtime/activity_sampler.hpp"

#include <wire.pb.h>

#include <algorithm>

namespace weft::detail {
namespace {

constexpr Duration slice_length = std::chrono::milliseconds{125};
// A short run is seen at once, and a long one costs the scheduler one message a second.
constexpr std::size_t largest_batch = 8;

std::uint32_t microseconds(Duration span) {
  return static_cast<std::uint32_t>(std::min(to_seconds(span), 3600.0) * 1e6);
}

}  // namespace

ActivitySampler::ActivitySampler(EventLoop& loop, Handlers handlers)
    : handlers_{std::move(handlers)}, slice_timer_{loop, [this] { end_slice(); }} {}

void ActivitySampler::sample(Time now, Glance glance) {
  if (!slices_.empty()) {
    Slice& slice = slices_.back();
    const double seconds = to_seconds(now - std::exchange(slice.end, now));
    for (const auto& [function, share] : seen_.computing) slice.computing[function] += share * seconds;
    if (seen_.transferring) slice.transferring += seconds;
    if (seen_.seceded) slice.seceded += seconds;
  } else if (!glance.idle()) {
    slices_.push_back({now, now});
    slice_timer_.set(now + slice_length);
  }
  seen_ = std::move(glance);
}

void ActivitySampler::end_slice() {
  handlers_.look();
  const Slice& last = slices_.back();
  const Time now = last.end;
  const bool at_rest = seen_.idle() && last.computing.empty() && last.transferring == 0 && last.seceded == 0;
  if (at_rest || slices_.size() >= batch_) {
    send();
    batch_ = at_rest ? 1 : std::min(2 * batch_, largest_batch);
  }
  if (at_rest) return;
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
    double most = 0;
    for (const auto& [function, seconds] : slice.computing) {
      total += seconds;
      if (seconds > most) row.set_function(function->name);
      most = std::max(most, seconds);
    }
    row.set_computing(static_cast<float>(total / length));
  }
  slices_.clear();
  handlers_.send(envelope);
}

}  // namespace weft::detail
