#include "scheduler/cluster/cluster_core.hpp"

#include <optional>

namespace weft::detail::scheduler {

Member& ClusterCore::on_received(MemberId id, const wire::Envelope& envelope, Duration until_tick) {
  Member& member = membership_.at(id);
  membership_.on_heard(member, until_tick);
  if (envelope.has_hello() != (member.role == Member::Role::unidentified))
    throw ProtocolError{"it did not say hello first, and once"};
  return member;
}

void ClusterCore::on_message(Member& sender, const wire::Envelope& envelope, Time now) {
  const bool is_supervisor = sender.role == Member::Role::supervisor;
  if (envelope.has_hello())
    on_hello(sender, envelope.hello(), now);
  else if (envelope.has_request())
    requests_.add(sender.id, envelope.request());
  else if (envelope.has_worker_exit() && is_supervisor)
    membership_.on_exit_report(sender, envelope.worker_exit(), now);
  else if (envelope.has_quarantine() && is_supervisor)
    quarantines_.add(sender.hello->host(), envelope.quarantine());
  else if (envelope.retire() && (is_supervisor || sender.role == Member::Role::worker))
    membership_.retire(sender);
  else
    throw ProtocolError{"it sent a message that has no meaning here"};
}

void ClusterCore::on_hello(Member& member, const wire::Hello& hello, Time now) {
  if (!membership_.identify(member, hello, now)) return;
  if (hello.has_client()) {
    programs_.on_client_hello(member, now);
  } else if (hello.has_worker()) {
    validate_spec(member.spec());
    if (const std::optional<Dismissal> dismissal = programs_.check_worker(member))
      membership_.dismiss(member, *dismissal, now);
    else if (membership_.add_worker(member, now))
      programs_.on_worker_joined(member);
  } else if (hello.has_supervisor()) {
    if (!membership_.add_supervisor(member, now)) return;
    job_ends_.announce(member, now);
    programs_.on_supervisor_joined(member);
  } else {
    membership_.welcome(member);
  }
}

void ClusterCore::on_disconnected(MemberId id, Time now) {
  Member& member = membership_.at(id);
  if (member.is_client()) programs_.on_client_disconnected(member);
  membership_.on_disconnected(member, now);
}

void ClusterCore::on_protocol_error(MemberId id, const std::string& reason, Time now) {
  Member& member = membership_.at(id);
  if (member.role == Member::Role::worker)
    membership_.on_protocol_error(member, reason, now);
  else
    on_disconnected(id, now);
}

void ClusterCore::tick(Time now, Duration elapsed, const ActivityProbe& has_activity) {
  membership_.tick(now, elapsed, has_activity);
  core_.tick(now);
  forecast_.fail_tasks_if_no_worker_can_come();
}

void ClusterCore::pass(Time now) {
  membership_.pass(now);
  forecast_.pass();
  core_.schedule(now);
  programs_.pass(now);
}

void ClusterCore::check_invariants() const {
  membership_.check_invariants();
  programs_.check_invariants();
}

}  // namespace weft::detail::scheduler
