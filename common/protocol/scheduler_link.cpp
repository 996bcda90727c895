#include "common/protocol/scheduler_link.hpp"

#include <fmt/core.h>
#include <wire.pb.h>

#include <algorithm>
#include <ctime>

#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/memory/pages.hpp"

namespace weft::detail {

using namespace std::chrono_literals;

SchedulerLink::SchedulerLink(EventLoop& loop, ConnectOptions options, Handlers handlers)
    : loop_{loop},
      options_{std::move(options)},
      handlers_{std::move(handlers)},
      retry_timer_{loop, [this] { attempt(); }},
      heartbeat_timer_{loop, [this] { on_heartbeat_timer(); }} {
  retry_timer_.set(Time{});
}

SchedulerLink::~SchedulerLink() {
  if (connection_) connection_->close();
}

void SchedulerLink::attempt() {
  const std::string token_before = connection_info_.credentials.token;
  const std::string refusal = std::exchange(refusal_, {});
  try {
    connection_info_ = options_.connection_info ? *options_.connection_info : read_scheduler_file(options_.file);
    if (!options_.run.empty() && connection_info_.run != options_.run) throw Error{"an earlier run left it"};
  } catch (const Error& error) {
    return retry(fmt::format("cannot use the file: {}", error.what()));
  }
  if (!options_.run.empty() && connection_info_.credentials.token.empty())
    return lose(Loss::Kind::shutdown, "rank 0 could not start");
  if (!refusal.empty() && connection_info_.credentials.token == token_before) return lose(Loss::Kind::refused, refusal);
  if (const std::size_t turn = dials_++ % (connection_info_.other_hosts.size() + 1); turn > 0) {
    std::swap(connection_info_.address.host, connection_info_.other_hosts[turn - 1]);
  }
  addresses_tried_.insert(connection_info_.url());
  const Duration limit = std::clamp<Duration>(options_.connect_timeout, 3s, handshake_limit);
  connection_ = Connection::dial(loop_, connection_info_.address, connection_info_.credentials, limit,
                                 {.opened = [this] { on_opened(); },
                                  .frame = [this](Frame frame) { on_frame(std::move(frame)); },
                                  .drained = handlers_.drained,
                                  .closed = [this](const Connection::Ending& ending) { on_closed(ending); }});
}

void SchedulerLink::retry(const std::string& why) {
  const Duration waited = Clock::now() - started_;
  const std::string source = options_.file.empty() ? "" : " from the scheduler file " + options_.file;
  if (waited >= options_.connect_timeout) {
    const std::string tried = joined({addresses_tried_.begin(), addresses_tried_.end()});
    return lose(
        Loss::Kind::unreachable,
        fmt::format("no scheduler could be reached{} within {}: {}. Addresses tried: {}. Check that the scheduler "
                    "is running, that this node sees the file, and that --interface names a network that both are on.",
                    source, format_duration(options_.connect_timeout), why, tried.empty() ? "none" : tried));
  }
  if (waited >= next_warning_) {
    log::warning("waiting for a scheduler{}: {}. Giving up after {}.", source, why,
                 format_duration(options_.connect_timeout));
    next_warning_ = waited + 1min;
  }
  retry_timer_.set(std::min(std::clamp<Duration>(waited / 4, 10ms, 500ms), options_.connect_timeout - waited));
}

void SchedulerLink::on_opened() {
  wire::Envelope envelope;
  wire::Hello& hello = *envelope.mutable_hello();
  hello.set_host(host_name());
  hello.set_pid(static_cast<std::uint32_t>(::getpid()));
  try {
    handlers_.introduce(hello);
  } catch (const Error& error) {
    return lose(Loss::Kind::refused, error.what());
  }
  send(envelope);
  silence_ = {};
  heartbeat_timer_.set(1s);
}

void SchedulerLink::send(const wire::Envelope& envelope) { connection_->send(make_frame(envelope)); }

void SchedulerLink::on_frame(Frame frame) {
  const wire::Envelope& envelope = decoder_.parse(std::move(frame));
  if (envelope.has_welcome()) {
    welcomed_ = true;
    ttl_ = std::chrono::nanoseconds{envelope.welcome().ttl_ns()};
    on_heartbeat_timer();
    handlers_.welcomed(envelope.welcome());
  } else if (envelope.has_close_notice()) {
    const wire::CloseNotice::Kind kind = envelope.close_notice().kind();
    lose(kind == wire::CloseNotice::SHUTDOWN  ? Loss::Kind::shutdown
         : kind == wire::CloseNotice::REFUSED ? Loss::Kind::refused
                                              : Loss::Kind::broken,
         envelope.close_notice().reason());
  } else if (!envelope.has_heartbeat()) {
    handlers_.message(envelope, decoder_);
  }
  decoder_.clear();
}

void SchedulerLink::on_closed(const Connection::Ending& ending) {
  heartbeat_timer_.set(never);
  if (welcomed_) {
    return lose(Loss::Kind::broken,
                fmt::format("the connection to the scheduler at {} was lost: {}. Its log says whether "
                            "it ended or dropped this process.",
                            connection_info_.url(), ending.reason));
  }
  const bool tried_first_address = (dials_ - 1) % (connection_info_.other_hosts.size() + 1) == 0;
  if (ending.connection_refused && tried_first_address && !options_.run.empty()) {
    return lose(Loss::Kind::shutdown,
                fmt::format("nothing listens at {} any more, so rank 0 has ended", connection_info_.url()));
  }
  if (!ending.refused) return retry(fmt::format("{}: {}", connection_info_.url(), ending.reason));
  refusal_ = fmt::format("the scheduler at {} refused the connection: {}.", connection_info_.url(), ending.reason);
  retry_timer_.set(options_.connection_info
                       ? 0ms
                       : 300ms);  // A new scheduler on an old one's port needs a moment to replace the file.
}

// The scheduler's silence is counted in heartbeats and not by the clock, so that a process which was itself stopped
// does not take the scheduler for dead.
void SchedulerLink::on_heartbeat_timer() {
  // An idle process has nothing new to report, and sends heartbeats less often.
  const std::clock_t cpu_time = std::clock();
  const bool is_idle = cpu_time - std::exchange(cpu_time_at_heartbeat_, cpu_time) < CLOCKS_PER_SEC / 200;
  const Duration limit = std::min(ttl_, options_.silence_limit.value_or(ttl_));
  const Duration interval = std::clamp<Duration>(limit / 5, 10ms, is_idle ? 4s : 1s);
  silence_ = connection_->take_activity() ? Duration{} : silence_ + last_interval_;
  last_interval_ = interval;
  if (silence_ >= options_.silence_limit.value_or(ttl_)) {
    return lose(Loss::Kind::unreachable,
                fmt::format("the scheduler at {} has been silent for {}. It is frozen, or its node or the "
                            "network is down.",
                            connection_info_.url(), format_duration(silence_)));
  }
  send_heartbeat();
  trim_page_cache();
  heartbeat_timer_.set(interval);
}

void SchedulerLink::send_heartbeat() {
  wire::Envelope envelope;
  wire::Heartbeat& heartbeat = *envelope.mutable_heartbeat();
  heartbeat.set_resident_bytes(resident_bytes(::getpid()));
  heartbeat.set_cpu_time_ns(static_cast<std::uint64_t>(std::clock()) * (1'000'000'000 / CLOCKS_PER_SEC));
  if (handlers_.fill_heartbeat) handlers_.fill_heartbeat(heartbeat);
  send(envelope);
}

void SchedulerLink::lose(Loss::Kind kind, const std::string& reason) {
  retry_timer_.set(never);
  heartbeat_timer_.set(never);
  if (connection_) connection_->close();
  handlers_.lost({kind, reason});
}

}  // namespace weft::detail
