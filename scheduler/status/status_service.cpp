#include "scheduler/status/status_service.hpp"

#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>
#include <utility>

#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "scheduler/cluster/pending_requests.hpp"
#include "scheduler/dashboard/render/report.hpp"
#include "scheduler/dashboard/render/terminal.hpp"
#include "scheduler/status/task_status.hpp"

namespace weft::detail::scheduler {
namespace {

// `weft status --watch` asks a second after each answer.
constexpr Duration watcher_timeout = std::chrono::seconds{10};

}  // namespace

// The report's path is made absolute now, because the program may change its working folder before it ends.
StatusService::StatusService(EventLoop& loop, StatusRecorder& recorder, const std::string& report_file,
                             Handlers handlers)
    : loop_{loop},
      recorder_{recorder},
      report_file_{report_file.empty() ? "" : std::filesystem::absolute(report_file).string()},
      handlers_{std::move(handlers)} {}

std::uint16_t StatusService::open_dashboard(const dashboard::Dashboard::Settings& settings) {
  dashboard_.emplace(
      loop_, settings, recorder_.history(), [this] { return snapshot(); },
      [this](const std::string& worker, Duration duration) { return start_profile(worker, duration); });
  links_ = {dashboard_->link(), dashboard_->ssh_command()};
  return dashboard_->port();
}

void StatusService::announce_dashboard() const {
  if (dashboard_) log::info("{}", dashboard::render_directions(links_.ssh_command, links_.dashboard_link));
}

dashboard::Snapshot StatusService::snapshot() {
  const StepTimer step = recorder_.time_step();
  return handlers_.snapshot(links_);
}

void StatusService::request(const Member& member, std::uint64_t request_number) {
  if (waiting_.size() >= max_pending_requests) throw ProtocolError{"it has too many requests open"};
  waiting_.push_back({member.id, request_number});
  const Time now = Clock::now();
  std::erase_if(watchers_, [&](const auto& watcher) { return watcher.second < now; });
  if (member.role == Member::Role::observer) watchers_[member.id] = now + watcher_timeout;
  answer_waiting();
}

// All the requests that arrive while one snapshot is being serialized share the next snapshot.
void StatusService::answer_waiting() {
  if (waiting_.empty() || std::exchange(serializing_, true)) return;
  if (!status_thread_) status_thread_.emplace().start_thread("weft-status");
  status_thread_->post([this, status = snapshot(), requesters = std::exchange(waiting_, {})] {
    const auto envelope = std::make_shared<wire::Envelope>();
    envelope->mutable_reply()->set_text(dashboard::to_text(status()));
    loop_.post([this, envelope, requesters] {
      const StepTimer step = recorder_.time_step();
      for (const Requester& requester : requesters) {
        envelope->mutable_reply()->set_number(requester.request_number);
        handlers_.send(requester.member, *envelope);
      }
      serializing_ = false;
      answer_waiting();
    });
  });
}

bool StatusService::start_profile(const std::string& worker, Duration duration) const {
  const Member* member = handlers_.find_worker(worker);
  if (member == nullptr) return false;
  wire::Envelope envelope;
  envelope.mutable_control()->set_profile_ns(std::chrono::nanoseconds{duration}.count());
  handlers_.send(member->id, envelope);
  return true;
}

void StatusService::on_profile(const Member& worker, const std::string& samples) {
  if (dashboard_) dashboard_->add_profile(worker.spec().name(), samples);
}

bool StatusService::has_audience() const {
  return !concluded_ && (!report_file_.empty() || !watchers_.empty() || (dashboard_ && dashboard_->is_watched()));
}

void StatusService::conclude(const RunEnding& ending) {
  if (!has_audience()) return;
  concluded_ = true;
  dashboard::Json status = snapshot()();
  cancel_pending_tasks(status);
  status["ending"] = describe_ending(ending, status);
  write_report(status);
  if (!watchers_.empty()) {
    wire::Envelope envelope;
    envelope.mutable_reply()->set_text(dashboard::to_text(status));
    for (const auto& [member, expected_until] : watchers_) handlers_.send(member, envelope);
  }
  if (dashboard_) dashboard_->announce_ending(status);
}

void StatusService::write_report(const dashboard::Json& status) const {
  if (report_file_.empty()) return;
  try {
    dashboard::write_report(report_file_, status, recorder_.history());
    log::info("the report is in {}", report_file_);
  } catch (const Error& error) {
    log::error("{}", error.what());
  }
}

}  // namespace weft::detail::scheduler
