// The part of Supervisor that sends its workers' output to the dashboard.

#include <wire.pb.h>

#include <algorithm>

#include "worker/supervisor/supervisor.hpp"

namespace weft::detail::supervisor {
namespace {

// A lone line goes at once. The longer output keeps coming, the more of it shares a message.
constexpr Duration shortest_pause = std::chrono::milliseconds{10};
constexpr Duration longest_pause = std::chrono::seconds{1};
constexpr Duration patience_with_readers = std::chrono::milliseconds{300};

}  // namespace

void Supervisor::relay_output() {
  std::vector<std::string> names;
  names.reserve(settings_.seats.size());
  for (const SeatPlan& plan : settings_.seats) names.push_back(plan.name);
  output_.emplace(names, [this] { loop_.post([this] { output_timer_.set(output_sent_ + output_pause_); }); });
}

void Supervisor::flush_output() {
  output_->flush(patience_with_readers);
  loop_.post([this] { send_output(); });
}

void Supervisor::send_output() {
  const Time now = Clock::now();
  if (!connected_ || link_->connection()->backlog() != 0) return output_timer_.set(now + longest_pause);
  const bool after_a_rest = now - std::exchange(output_sent_, now) > 2 * longest_pause;
  output_pause_ = after_a_rest ? shortest_pause : std::clamp(2 * output_pause_, shortest_pause, longest_pause);
  for (auto& [worker, text] : output_->take()) {
    wire::Envelope envelope;
    envelope.mutable_output()->set_worker(worker);
    envelope.mutable_output()->set_text(std::move(text));
    link_->send(envelope);
  }
}

}  // namespace weft::detail::supervisor
