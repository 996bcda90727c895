#pragma once

#include <chrono>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "scheduler/cluster/cluster_core.hpp"
#include "tests/support/catch.hpp"
#include "tests/unit/scheduler/cluster/messages.hpp"

namespace weft::detail::scheduler {

/// A ClusterCore and a SchedulerCore, whose members the test plays by hand. Every event is followed by passes until the
/// cores are idle, and by a check of their invariants.
class ClusterFixture {
 public:
  static constexpr Duration tick_interval = std::chrono::milliseconds{250};

  explicit ClusterFixture(ClusterSettings settings = {}) : cluster{std::move(settings), core} {}

  MemberId join(const wire::Envelope& hello) {
    cluster.on_connected(++last_member_, tick_interval);
    send(last_member_, hello);
    return last_member_;
  }

  void send(MemberId sender, const wire::Envelope& envelope) {
    cluster.on_message(cluster.on_received(sender, envelope, tick_interval), envelope, now);
    settle();
  }

  void report(MemberId sender, Report rows) {
    cluster.on_report(cluster.on_received(sender, {}, tick_interval), rows, now);
    settle();
  }

  void disconnect(MemberId member) {
    cluster.on_disconnected(member, now);
    settle();
  }

  TaskId submit(MemberId client, bool detached = false) {
    const TaskId id = make_task_id(peer_of(client), ++last_task_);
    Report rows;
    rows.submits = {{.id = id, .function = FunctionId{1}}};
    if (detached) rows.detached = {id};
    report(client, std::move(rows));
    return id;
  }

  void finish(MemberId worker, TaskId task) {
    Report rows;
    rows.results = {{.id = task}};
    report(worker, std::move(rows));
  }

  /// One tick, without the pass that follows it. Members count as active unless they are in `silent`.
  void tick() {
    now += tick_interval;
    cluster.tick(now, tick_interval, [this](MemberId id) { return !silent.contains(id); });
  }

  void advance(Duration time) {
    for (const Time end = now + time; now < end;) {
      tick();
      settle();
    }
  }

  void settle() {
    do {
      cluster.pass(now);
      cluster.answer_requests();
      (void)core.take_recipients();
    } while (cluster.wants_pass());
    for (ClusterCommand& command : cluster.take_commands()) commands_.push_back(std::move(command));
    core.check_invariants();
    cluster.check_invariants();
  }

  [[nodiscard]] Orders take_orders(MemberId member) {
    Orders* orders = core.next_orders(peer_of(member));
    return orders != nullptr ? std::exchange(*orders, {}) : Orders{};
  }

  [[nodiscard]] bool is_member(MemberId id) const { return cluster.membership().find(id) != nullptr; }
  [[nodiscard]] PeerId peer_of(MemberId id) const { return cluster.membership().find(id)->peer; }
  [[nodiscard]] std::uint64_t run_id() const { return cluster.programs().program().run(); }

  /// All the commands of one type so far.
  template <class Command>
  [[nodiscard]] std::vector<Command> commands() const {
    std::vector<Command> found;
    for (const ClusterCommand& command : commands_) {
      if (const auto* each = std::get_if<Command>(&command)) found.push_back(*each);
    }
    return found;
  }

  /// All that has been sent to a member or done to its connection, in order, such as "welcome, kill 100, close".
  [[nodiscard]] std::string transcript(MemberId member) const {
    std::string text;
    for (const ClusterCommand& command : commands_) {
      if (const std::string word = describe(command, member); !word.empty()) text += (text.empty() ? "" : ", ") + word;
    }
    return text;
  }

  /// The warnings and the reason for dismissal that a member has been sent.
  [[nodiscard]] std::string text_sent_to(MemberId member) const {
    std::string text;
    for (const SendWarnings& each : commands<SendWarnings>()) {
      for (const std::string& warning : each.warnings) text += each.client == member ? warning : "";
    }
    for (const SendMessage& each : commands<SendMessage>())
      text += each.member == member ? each.envelope.close_notice().reason() : "";
    return text;
  }

  /// The losses that the status would list, one on each line.
  [[nodiscard]] std::string losses() const {
    std::string text;
    for (const RecordLoss& loss : commands<RecordLoss>()) text += loss.text + "\n";
    return text;
  }

  Time now{std::chrono::hours{1}};
  std::set<MemberId> silent;
  SchedulerCore core{SchedulerCore::Settings{}};
  ClusterCore cluster;

 private:
  static std::string describe(const wire::Envelope& envelope) {
    if (envelope.has_welcome()) return "welcome";
    if (envelope.has_close_notice()) return wire::CloseNotice::Kind_Name(envelope.close_notice().kind());
    if (envelope.control().has_kill_pid()) return "kill " + std::to_string(envelope.control().kill_pid());
    return envelope.control().retire() ? "retire" : "folder";
  }

  static std::string describe(const ClusterCommand& command, MemberId member) {
    if (const auto* c = std::get_if<SendMessage>(&command); c && c->member == member) return describe(c->envelope);
    if (const auto* c = std::get_if<SendReply>(&command); c && c->member == member) return "reply";
    if (const auto* c = std::get_if<SendWarnings>(&command); c && c->client == member) return "warning";
    if (const auto* c = std::get_if<SendProgram>(&command); c && c->supervisor == member)
      return "program " + c->program.build();
    if (const auto* c = std::get_if<CloseConnection>(&command); c && c->member == member)
      return c->graceful ? "close" : "abort";
    return "";
  }

  MemberId last_member_ = 0;
  std::uint64_t last_task_ = 0;
  ClusterCommands commands_;
};

}  // namespace weft::detail::scheduler
