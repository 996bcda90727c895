// The part of Server that opens the dashboard and keeps its history.

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "scheduler/dashboard/address.hpp"
#include "scheduler/dashboard/report.hpp"
#include "scheduler/dashboard/terminal.hpp"
#include "scheduler/server.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t max_losses = 20;
constexpr std::size_t longest_function_name = 200;
// Heartbeats can arrive in a bunch, and a CPU load over so short a time would be noise.
constexpr Duration shortest_cpu_sample = std::chrono::milliseconds{500};

}  // namespace

void Server::open_dashboard() {
  // A program may change its working folder before it ends.
  if (!settings_.report_file.empty()) settings_.report_file = std::filesystem::absolute(settings_.report_file);
  const std::optional<Address> wanted = dashboard::parse_address(settings_.dashboard_address);
  if (!wanted) return;
  Address address = *wanted;
  // A local cluster stays on loopback, whatever the setting says for other clusters.
  if (address.host.empty() || settings_.supervisors == 1) address.host = settings_.host;
  if (is_wildcard(address.host)) address.host.clear();
  dashboard_.emplace(loop_, dashboard::Dashboard::Settings{address, contact_.credentials.token, settings_.login_host},
                     history_, [this] { return snapshot(); });
  const Address reachable{address.host.empty() ? own_addresses().front() : address.host, dashboard_->port()};
  contact_.dashboard = fmt::format("http://{}/", reachable.text());
}

void Server::announce_dashboard() const {
  if (dashboard_) log::info("{}", dashboard::render_directions(dashboard_->ssh_command(), dashboard_->link()));
}

void Server::write_report() {
  if (settings_.report_file.empty()) return;
  try {
    dashboard::write_report(settings_.report_file, snapshot()(), history_);
    log::info("the report is in {}", settings_.report_file);
  } catch (const Error& error) {
    log::error("{}", error.what());
  }
}

// A cluster of fixed size lives in its client's process, where the log is the client's too.
void Server::warn_user(const std::string& text) {
  if (settings_.supervisors != 0 || stopping_)
    log::warning("{}", text);
  else
    core_.warn(text);
}

void Server::take_vitals(Member& member, const wire::Heartbeat& heartbeat) {
  // Workers tend to share a problem, and one warning says it all.
  const std::string& problem = heartbeat.array_kernels().problem();
  const auto is_known_from = [&](const Member& other) { return other.vitals->array_kernels().problem() == problem; };
  if (!problem.empty() && !is_known_from(member) &&
      std::ranges::none_of(by_peer_, [&](const auto& entry) { return is_known_from(*entry.second); }))
    warn_user(problem);
  member.vitals = std::make_shared<wire::Heartbeat>(heartbeat);
  Member::CpuUse& use = member.cpu_use;
  const Time now = Clock::now();
  const Duration total = std::chrono::nanoseconds{heartbeat.cpu_time_ns()};
  if (use.measured && now - *use.measured < shortest_cpu_sample) return;
  use = {now, total,
         use.measured ? std::max(0.0, to_seconds(total) - to_seconds(use.total)) / to_seconds(now - *use.measured) : 0};
}

// Slices are dated by their age, since the clocks of two nodes have nothing in common.
void Server::take_activity(const Member& worker, const wire::Activity& activity) {
  const double now = history_.seconds_at(Clock::now());
  for (const wire::Slice& slice : activity.slices()) {
    const double age = slice.age_us() / 1e6;
    history_.timeline.add(worker.hello->worker().seat().name(),
                          {now - age, std::min(slice.length_us() / 1e6, age), slice.computing(), slice.transferring(),
                           slice.seceded(), shortened(slice.function(), longest_function_name)});
  }
}

void Server::take_output(const Member& supervisor, const wire::Output& output) {
  const auto seat = seats_.find(output.worker());
  if (seat != seats_.end() && seat->second.supervisor == supervisor.number)
    history_.logs.append(output.worker(), output.text());
}

void Server::record_arrival(const Member& worker) {
  const wire::WorkerSpec& seat = worker.hello->worker().seat();
  history_.timeline.add(seat.name(), {.start = history_.seconds_at(Clock::now())});
  history_.logs.note(seat.name(), fmt::format("joined as process {} on {}, with {}", worker.hello->pid(),
                                              worker.hello->host(), decode_needs(seat.capacity()).text()));
}

void Server::record_departure(const Member& worker, const WorkerExit& death, const std::string& story) {
  history_.logs.note(worker.hello->worker().seat().name(),
                     death.backtrace.empty() ? story : story + "\n" + death.backtrace);
  // One that its supervisor ended on purpose is no loss, but one that fell silent or vanished is.
  const bool planned =
      death.cause == WorkerExit::Cause::outside && (worker.retiring || (worker.death && !worker.fell_silent));
  if (!planned) record_loss(story);
}

void Server::record_loss(const std::string& story) {
  if (losses_.size() == max_losses) losses_.pop_front();
  losses_.push_back({Clock::now(), story});
}

}  // namespace weft::detail
