// The part of Server that answers questions. Some wait for their answer to become true.

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "scheduler/server.hpp"

namespace weft::detail {

void Server::take_request(Member& member, const wire::Request& request) {
  constexpr std::size_t max_open_requests = 4096;
  if (request.has_shutdown()) return shutdown(fmt::format("`weft shutdown` was run on {}.", member.hello->host()));
  if (request.kind_case() == wire::Request::KIND_NOT_SET) throw ProtocolError{"it made a request of no known kind"};
  if (request.has_status()) {
    if (status_requests_.size() >= max_open_requests) throw ProtocolError{"it has too many requests open"};
    status_requests_.emplace_back(member.number, request.number());
    return answer_status_requests();
  }
  if (!request.has_replicate() && try_to_answer(member, request)) return;

  // A wait for workers that has timed out is never taken back, so old ones make way.
  std::vector<wire::Request>& open = member.open_requests;
  if (open.size() == max_open_requests) {
    const auto oldest =
        std::find_if(open.begin(), open.end(), [](const wire::Request& each) { return each.has_workers(); });
    if (oldest == open.end()) throw ProtocolError{"it has too many requests open"};
    open.erase(oldest);
  }
  open.push_back(request);
  asking_.insert(member.number);
}

bool Server::try_to_answer(Member& member, const wire::Request& request) {
  const bool in_vain = supply_ && !supply_->failure.empty();
  if (request.has_workers() && core_.worker_count() < request.workers() && !in_vain) return false;
  const auto is_open = [&](const std::string& name) { return !seats_.at(name).closed; };
  if (request.has_whole_cluster() && (supervisors_seen_.size() < settings_.supervisors ||
                                      std::any_of(vacant_seats_.begin(), vacant_seats_.end(), is_open))) {
    return false;
  }
  const bool may_end_with_client = settings_.supervisors != 0 || supply_;
  if (request.has_leave() && may_end_with_client && core_.has_fired_tasks()) return false;
  if (request.has_replicate() && !core_.replicate(TaskId{request.replicate().id()}, request.replicate().copies()))
    return false;

  wire::Envelope envelope;
  wire::Reply& reply = *envelope.mutable_reply();
  reply.set_number(request.number());

  if (request.has_dashboard_link() && dashboard_) reply.set_text(dashboard_->link());
  if (request.has_workers()) {
    const std::string absent = (in_vain ? supply_->failure + ". " : "") + describe_absent();
    reply.set_text(!absent.empty() ? absent
                   : settings_.supervisors != 0
                       ? "This cluster has all the workers that it was started with."
                       : "No other worker has been heard from. Start more, or read their logs.");
    for (const auto& [name, peer] : core_.workers()) {
      if (peer->suspended) continue;
      wire::WorkerInfo& info = *reply.add_workers();
      info.set_name(name);
      info.set_host(peer->profile.host);
      info.set_pid(by_peer_.at(peer->id)->hello->pid());
      info.set_nthreads(peer->profile.capacity.cpus);
    }
  }
  deliver(member, true);  // A reply goes after the news that it may speak of.
  send(member, envelope);
  return true;
}

void Server::answer_open_requests() {
  std::erase_if(asking_, [&](Acceptor::Number number) {
    Member& member = members_.at(number);
    std::erase_if(member.open_requests, [&](const wire::Request& request) { return try_to_answer(member, request); });
    return member.open_requests.empty();
  });
}

// All who ask while one snapshot is being written share the next.
void Server::answer_status_requests() {
  if (status_requests_.empty() || std::exchange(writing_status_, true)) return;
  if (!scribe_) scribe_.emplace().start_thread("weft-status");
  scribe_->post([this, status = snapshot(), requests = std::exchange(status_requests_, {})] {
    const auto envelope = std::make_shared<wire::Envelope>();
    envelope->mutable_reply()->set_text(dashboard::to_text(status()));
    loop_.post([this, envelope, requests] {
      const Step step{longest_step_};
      for (const auto& [asker, number] : requests) {
        envelope->mutable_reply()->set_number(number);
        if (const auto member = members_.find(asker); member != members_.end()) send(member->second, *envelope);
      }
      writing_status_ = false;
      if (!stopping_) answer_status_requests();
    });
  });
}

}  // namespace weft::detail
