#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "common/protocol/codec.hpp"
#include "scheduler/core/scheduler_core.hpp"
#include "scheduler/dashboard/dashboard.hpp"
#include "scheduler/dashboard/pace.hpp"
#include "scheduler/member.hpp"
#include "scheduler/pinned_program.hpp"
#include "scheduler/scheduler.hpp"
#include "scheduler/silence_watch.hpp"

namespace weft::detail {
namespace checkpoint {
class Store;
}

/// The sockets and clock around a SchedulerCore, and the question of who belongs to the cluster.
class Server {
 public:
  Server(EventLoop& loop, Scheduler::Settings settings, std::function<void()> ended);
  ~Server();

  [[nodiscard]] const ConnectionInfo& contact() const { return contact_; }
  void shutdown(const std::string& reason);

  // jobs.cpp: what is known of the batch jobs that bring workers.
  [[nodiscard]] Usage usage();
  void set_supply(Supply supply);
  void retire_job(const std::string& job);
  void warn(const std::string& text);

  // checkpointing.cpp.
  /// Calls `done` once the large results that are on their way to the checkpoint are in it, or cannot be waited for.
  void after_saves(std::function<void()> done);
  void save();

 private:
  using Role = Member::Role;
  struct WorkerRow;
  /// Measures one turn of the loop, for the status.
  struct Step {
    Duration& longest;
    Time began = Clock::now();
    ~Step() { longest = std::max(longest, Clock::now() - began); }
  };

  // server.cpp: frames, mail and time.
  void on_frame(Member& member, Frame frame);
  void on_closed(Member& member, const Connection::Ending& ending);
  void request_pass();
  void pass();
  void deliver_some();
  void deliver(Member& member, bool all = false);
  void tick();
  void remove_overdue();
  void drop_silent(Member& member);
  /// Null if it is closed already.
  std::shared_ptr<Connection> take_connection(Member& member);
  void await_departures();
  void end(const std::string& reason);
  static bool is_wildcard(const std::string& host) { return host.empty() || host == "0.0.0.0" || host == "::"; }
  static void send(Member& member, const wire::Envelope& envelope);

  // membership.cpp: workers and supervisors.
  void greet(Member& member, const wire::Hello& hello);
  void welcome(Member& member);
  void admit_supervisor(Member& member);
  void admit_worker(Member& member);
  void take_worker_exit(Member& supervisor, const wire::WorkerExit& worker_exit);
  void retire(Member& member);
  void send_home(Member& supervisor);
  void take_quarantine(const Member& supervisor, const wire::Quarantine& quarantine);
  void release_drained_workers(const std::set<Acceptor::Number>& numbers);
  /// Says why, and removes it.
  void dismiss(Member& member, wire::CloseNotice::Kind kind, const std::string& reason);
  void remove(Member& member);
  void remember_loss(const std::string& story);
  void give_up_if_no_seat_works();
  void note_seat(const std::string& name);
  void update_outlook();
  [[nodiscard]] std::string describe_absent() const;
  [[nodiscard]] Member* supervisor_of(const Member& worker);
  [[nodiscard]] Member* worker_named(const std::string& name);

  // jobs.cpp.
  [[nodiscard]] Usage measure_usage(Time now);

  // programs.cpp: clients, and whose program the workers run.
  void queue_client(Member& member);
  void admit_clients();
  [[nodiscard]] bool start_run(Member& client);
  void direct(Member& member);
  void warn_of_fixed_program(Member& client, const Member& worker);
  void notify(Member& client, std::vector<std::string> warnings);
  /// Whether a run is under way: it has clients, or tasks that they gave to fire_and_forget.
  [[nodiscard]] bool in_use() const { return !clients_.empty() || core_.has_fired_tasks(); }
  [[nodiscard]] std::string describe_mismatch(const Member& worker, const wire::Program& wanted) const;

  // checkpointing.cpp: between the core and the store.
  void open_checkpoint();
  void note_build();
  void exchange_with_store();
  /// True if there may be answers already, for which the store will not wake us.
  bool hand_to_store();
  /// False if the core has heard nothing new.
  bool hear_store();
  /// False if the request is about something else.
  [[nodiscard]] bool answer_for_checkpoint(Member& member, const wire::Request& request);
  void watch_checkpoint(bool run_is_over);
  void release_save_waiters();
  [[nodiscard]] std::string checkpoint_problem() const;
  [[nodiscard]] dashboard::Json describe_checkpoint() const;

  // requests.cpp and status.cpp.
  void take_request(Member& member, const wire::Request& request);
  [[nodiscard]] bool try_to_answer(Member& member, const wire::Request& request);
  void answer_open_requests();
  void answer_status_requests();
  [[nodiscard]] dashboard::Snapshot snapshot();
  [[nodiscard]] std::vector<WorkerRow> list_workers() const;
  [[nodiscard]] dashboard::Json describe_functions() const;
  void measure_paces(Time now);

  // viewing.cpp: the dashboard, and its history.
  void open_dashboard();
  void announce_dashboard() const;
  void write_report();
  void warn_user(const std::string& text);
  void take_vitals(Member& member, const wire::Heartbeat& heartbeat);
  void take_activity(const Member& worker, const wire::Activity& activity);
  void take_output(const Member& supervisor, const wire::Output& output);
  void record_arrival(const Member& worker);
  void record_departure(const Member& worker, const WorkerExit& death, const std::string& story);
  void record_loss(const std::string& story);

  EventLoop& loop_;
  Scheduler::Settings settings_;
  std::function<void()> ended_;
  ConnectionInfo contact_;
  SchedulerCore core_;
  Encoder encoder_;
  Decoder decoder_;

  std::map<Acceptor::Number, Member> members_;
  absl::flat_hash_map<PeerId, Member*> by_peer_;
  std::map<std::uint64_t, Member*> supervisors_;  // By key.
  std::set<std::uint64_t> supervisors_seen_;      // Counted in a cluster of fixed size.
  std::map<std::string, SeatRecord> seats_;
  std::set<std::string> vacant_seats_;
  std::set<Acceptor::Number> retiring_;
  std::set<Acceptor::Number> retiring_with_news_;
  std::map<Acceptor::Number, Time>
      dying_;  // Workers whose connection or obituary has come, and until when the other may.
  std::vector<Acceptor::Number> overdue_;  // Those of them, and the silent, whose time was up at the last tick.
  std::set<Acceptor::Number> asking_;
  std::deque<PeerId> addressees_;
  SilenceWatch silence_watch_{settings_.worker_ttl};
  std::deque<std::string> recent_losses_;
  bool outlook_changed_ = true;

  struct JobRecord {
    std::uint64_t finished_by_departed = 0;
    std::uint64_t finished = 0;
    Time last_busy = Clock::now();
    bool retired = false;
  };
  std::optional<Supply> supply_;
  Usage usage_;
  Time usage_lasts_until_{};
  std::map<std::string, JobRecord> jobs_;  // Kept only while there is a supply.
  struct QuarantineRecord {
    wire::Quarantine last;
    std::size_t times = 0;
  };
  std::map<std::pair<std::string, std::string>, QuarantineRecord> quarantines_;  // By host and UUID.

  std::deque<Acceptor::Number> queued_clients_;
  std::set<Acceptor::Number> clients_;
  wire::Program program_;  // Of the clients that are being served, or were last.
  std::optional<PinnedProgram> pinned_program_;

  struct Loss {
    Time at;
    std::string story;
  };
  std::deque<Loss> losses_;
  std::map<FunctionId, dashboard::Pace> paces_;
  dashboard::History history_;
  std::optional<dashboard::Dashboard> dashboard_;

  std::unique_ptr<checkpoint::Store> store_;
  struct Saving {
    std::optional<Time> behind_since;  // Workers get no orders meanwhile.
    std::set<PeerId> kept_waiting;
    Time next_warning{};
    std::optional<Time> first_task;
    bool told_of_mismatch = false;
    std::vector<std::function<void()>> waiters;
    Time waiting_since{};
    Time last_progress{};
    bool has_waited = false;
  } saving_;

  Duration tick_interval_;
  Duration idle_for_{};
  bool pass_requested_ = false;
  bool stopping_ = false;
  std::vector<std::weak_ptr<Connection>> departing_;
  Timer tick_timer_;
  std::optional<Acceptor> gate_;

  Duration longest_step_{};
  std::vector<std::pair<Acceptor::Number, std::uint64_t>> status_requests_;  // Who asks, and the request's number.
  bool writing_status_ = false;
  std::optional<EventLoop> scribe_;  // Turns snapshots into text, which takes long for many workers.
};

}  // namespace weft::detail
