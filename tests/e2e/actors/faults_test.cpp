// Actors whose process dies, whose worker drains, or whose caller is run again or leaves.

#include <csignal>

#include "tests/e2e/actors/journal.hpp"
#include "tests/e2e/faults/cluster.hpp"
#include "tests/e2e/support/captured_errors.hpp"
#include "tests/e2e/support/e2e.hpp"

namespace e2e {
namespace {

using JournalActor = weft::Actor<Journal>;

TEST_CASE_METHOD(Sandbox, "once its process is killed, all calls of an actor give the cause, and it is not rebuilt") {
  const CapturedErrors errors{path("errors")};
  const weft::Client client = local_cluster(2, 1);
  const auto journal = on(client, "w-0").with({.retries = 3}).actor<FixedJournal>(tally("lives"));
  const JournalActor bystander = on(client, "w-1").actor<Journal>(Entries{1});
  const auto done = journal.call(&Journal::append_all, numbers(large, 1));
  done.wait();
  std::vector lost{journal.call(&Journal::append_at_gate, 1, tally("started"), tally("never")),
                   journal.call(&Journal::append, 2),
                   journal.call(&Journal::append, on(client, "w-1").submit(heed_stop, tally("input"), tally("never")))};
  tally("started").await();
  kill_worker(client, "w-0");

  lost.push_back(journal.call(&Journal::append, 3));
  lost.push_back(client.submit(inc, lost.front()));
  for (const auto& call : lost) {
    CHECK_THAT(error_of<weft::ActorLost>(call),
               ContainsSubstring("FixedJournal") && ContainsSubstring("worker w-0") && ContainsSubstring("SIGKILL"));
  }
  errors.await("is lost");
  CHECK(done.get() == large);
  CHECK(entries_of(bystander) == Entries{1});
  CHECK(tally("lives").count() == 1);
  CHECK(tally("started").count() == 1);
}

struct Crasher {
  void crash(const Tally& runs) const {
    runs.add();
    static_cast<void>(std::raise(SIGSEGV));
  }
};
WEFT_TASK(Crasher::crash);

TEST_CASE_METHOD(Sandbox, "a call that crashes runs once, and is named to the other actors of its process") {
  const weft::Client client = local_cluster(1, 1);
  const JournalActor neighbour = client.actor<Journal>();
  entries_of(neighbour);
  const std::string text = error_of<weft::ActorLost>(client.actor<Crasher>().call(&Crasher::crash, tally("runs")));
  for (const std::string& each : {text, error_of<weft::ActorLost>(neighbour.call(&Journal::read))})
    CHECK_THAT(each, ContainsSubstring("SIGSEGV") && ContainsSubstring("Crasher::crash("));
  CHECK(entries_of(client.actor<Journal>()).empty());
  CHECK(tally("runs").count() == 1);
}

/// Crashes in its first two tries.
std::string crash_twice(const Tally& runs, const Tally& gate) {
  hold(runs, gate);
  if (runs.count() < 3) static_cast<void>(std::raise(SIGSEGV));
  return where();
}
WEFT_TASK(crash_twice);

TEST_CASE_METHOD(Sandbox, "a task that has crashed a worker is not tried again beside an actor") {
  const weft::Client client = local_cluster(2, 1);
  client.wait_for_workers(2, connect_timeout);
  const auto in_child = [](const Tally& runs, const Tally& gate) {
    return weft::get_client().submit(crash_twice, runs, gate).get();
  };
  const auto crasher = GENERATE(false, true) ? client.submit(in_child, tally("runs"), tally("gate"))
                                             : client.submit(crash_twice, tally("runs"), tally("gate"));
  const bool is_on_first = tally("runs").adder() == worker_pid(client, "w-0");
  const JournalActor journal = on(client, is_on_first ? "w-1" : "w-0").actor<Journal>(Entries{1});
  entries_of(journal);
  tally("gate").add();
  CHECK(crasher.get() == (is_on_first ? "w-0" : "w-1"));
  CHECK(entries_of(journal) == Entries{1});
}

/// Calls a given actor and one of its own. Its first try then waits at the gate, and throws.
Entries call_in_each_try(const JournalActor& given, const Tally& started, const Tally& gate) {
  const JournalActor own = weft::get_client().actor<Journal>();
  for (const long entry : {1, 1, 2}) {
    given.call(&Journal::append, entry).get();
    own.call(&Journal::append, entry).get();
  }
  if (hold(started, gate) == 0) fail_with("the first try");
  own.call(&Journal::append, 3).get();
  return entries_of(own);
}
WEFT_TASK(call_in_each_try);

TEST_CASE_METHOD(Sandbox, "a task that is lost with its worker does not repeat its calls, and builds its actors anew") {
  const weft::Client client = local_cluster(2, 1);
  const JournalActor journal = on(client, "w-0").actor<Journal>();
  const auto parent = on(client, "w-1").submit(call_in_each_try, journal, tally("started"), tally("gate"));
  tally("started").await();
  kill_worker(client, "w-1");
  tally("gate").add();
  CHECK(parent.get() == Entries{1, 1, 2, 3});
  CHECK(entries_of(journal) == Entries{1, 1, 2});
}

TEST_CASE_METHOD(Sandbox, "the retry of a task that has thrown makes new calls, as it makes new children") {
  const weft::Client client = local_cluster(1, 1);
  const JournalActor journal = client.actor<Journal>();
  const Tally open = tally("open");
  CHECK(client.with({.retries = 1}).submit(call_in_each_try, journal, open, open).get() == Entries{1, 1, 2, 3});
  CHECK(entries_of(journal) == Entries{1, 1, 2, 1, 1, 2});
}

/// Large enough to stay on its worker.
struct Team {
  JournalActor journal;
  Entries padding;
};

Team make_team() { return {on(weft::get_client(), "w-0").actor<Journal>(), numbers(large, 1)}; }
WEFT_TASK(make_team);

TEST_CASE_METHOD(Sandbox, "a lost result with the handle of a new actor is never computed again, with another actor") {
  const weft::Client client = local_cluster(2, 1);
  const auto team = on(client, "w-1").submit(make_team);
  const JournalActor journal = team.get().journal;
  journal.call(&Journal::append, 1).get();
  kill_worker(client, "w-1");
  try {
    CHECK(team.get().journal == journal);
  } catch (const weft::DataLost& error) {  // The worker has died before its result was copied.
    CHECK_THAT(error.what(), ContainsSubstring("build its actors anew"));
  }
}

struct Holder {
  void hold_on_to(weft::Actor<Holder> given) { other = std::move(given); }

  weft::Actor<FixedJournal> journal;
  weft::Actor<Holder> other{};
};
WEFT_TASK(Holder::hold_on_to);

TEST_CASE_METHOD(Sandbox, "when the last client leaves, even the actors that hold their own handles are destroyed") {
  Cluster cluster{*this};
  cluster.add_worker("w");
  {
    const weft::Client client = cluster.connect();
    const auto holder = client.actor<Holder>(client.actor<FixedJournal>(tally("lives")));
    holder.call(&Holder::hold_on_to, holder).get();
    tally("lives").await();
  }
  tally("lives").await(2);
  await_task_count(cluster.connect(), "held", 0);
}

TEST_CASE_METHOD(Sandbox, "an actor outlives the client that built it, and gets that client's last calls") {
  using Shared = weft::Variable<weft::Actor<FixedJournal>>;
  constexpr long count = 5000;
  Cluster cluster{*this};
  cluster.add_worker("w");
  const weft::Client staying = cluster.connect();
  {
    const weft::Client leaving = cluster.connect();
    const auto journal = leaving.actor<FixedJournal>(tally("lives"));
    Shared{leaving, "journal"}.set(journal);
    for (const long entry : numbers(count, 0)) static_cast<void>(journal.call(&Journal::append, entry));
  }
  Shared shared{staying, "journal"};
  CHECK((entries_of(shared.get()) == numbers(count, 0)));
  CHECK(tally("lives").count() == 1);
  shared.set({});
  tally("lives").await(2);
}

/// A cluster whose first worker, "old", is to be drained.
class Drains : public Sandbox {
 public:
  void begin_drain() {
    send_signal(old.pid(), SIGTERM);
    wait_until("the worker drains",
               [&] { return !old.running() || client.scheduler_info().find("\"draining\"") != std::string::npos; });
  }
  void drain() {
    begin_drain();
    REQUIRE(old.exit_status() == 0);
  }

  Cluster cluster{*this};
  Process& old = cluster.add_worker("old", {"--resources", "licence=1"});
  weft::Client client = cluster.connect();
};

TEST_CASE_METHOD(Drains, "an actor moves off a draining worker after its present call, with its queued calls") {
  constexpr long count = 6000;  // More than a worker is sent at once.
  const JournalActor journal = client.actor<Journal>();
  const auto present = journal.call(&Journal::append_at_gate, 0, tally("started"), tally("gate"));
  for (const long entry : numbers(count - 1, 1)) static_cast<void>(journal.call(&Journal::append, entry));
  tally("started").await();
  const bool has_other_worker = GENERATE(false, true);
  if (has_other_worker) cluster.add_worker("new");
  begin_drain();
  const auto during_drain = journal.call(&Journal::append, count);
  tally("gate").add();
  CHECK(old.exit_status() == 0);
  CHECK(present.get() == 1);
  if (!has_other_worker) cluster.add_worker("new");
  CHECK(worker_of(journal) == "new");
  CHECK((entries_of(journal) == numbers(count + 1, 0)));
  CHECK(tally("started").count() == 1);
}

long append_after_gate(const JournalActor& journal, const Tally& started, const Tally& gate) {
  started.add();
  gate.await();
  return journal.call(&Journal::append, 1).get();
}
WEFT_TASK(append_after_gate);

TEST_CASE_METHOD(Sandbox, "the only worker ends its drain when its task waits for an actor that has left it") {
  const weft::Client client = local_cluster(1, 1);
  const JournalActor journal = client.actor<Journal>();
  entries_of(journal);
  const auto caller = client.submit(append_after_gate, journal, tally("started"), tally("gate"));
  tally("started").await();
  send_signal(client.workers().front().pid, SIGTERM);
  wait_until("the actor is saved",
             [&] { return client.scheduler_info().find("until their next call") != std::string::npos; });
  tally("gate").add();
  CHECK(caller.get() == 1);
  CHECK(entries_of(journal) == Entries{1});
}

struct Archive {
  [[nodiscard]] Entries totals() const { return {total(own), total(future.get()), total(entries_of(journal))}; }

  Entries own;
  weft::Future<Entries> future;
  JournalActor journal;
};
WEFT_TASK(Archive::totals);

TEST_CASE_METHOD(Drains, "a large state moves, with its futures and handles, as often as its worker drains") {
  constexpr long count = 1'000'000;
  const Entries totals{count * (count + 1) / 2, large_total, 7};
  auto archive =
      client.actor<Archive>(numbers(count, 1), client.submit(numbers, large, 1), client.actor<Journal>(Entries{7}));
  CHECK(archive.call(&Archive::totals).get() == totals);
  drain();
  Process& second = cluster.add_worker("second");
  CHECK(archive.call(&Archive::totals).get() == totals);
  cluster.add_worker("third");
  send_signal(second.pid(), SIGTERM);
  CHECK(second.exit_status() == 0);
  CHECK(archive.call(&Archive::totals).get() == totals);
  archive = {};
  await_task_count(client, "held", 0);
}

/// Adds to its tally whenever it is saved or restored, and throws there if it is told to.
struct Traveller : Journal {
  Traveller() = default;
  Traveller(Tally tally, long failing) : steps{std::move(tally)}, failing_step{failing} {}

  template <class Stream>
  void serialize(Stream& stream) {
    stream(entries, steps, failing_step);
    if (steps.path.empty()) return;
    steps.add();
    if (steps.count() == failing_step) fail_with("cannot travel");
  }

  Tally steps;
  long failing_step = 0;
};

TEST_CASE_METHOD(Drains, "a saved actor is restored at its next call, or at once if it reserves something") {
  const auto lazy = client.actor<Traveller>(tally("lazy"), 0);
  const auto eager = client.with({.resources = {{"licence", 1}}}).actor<Traveller>(tally("eager"), 0);
  client.gather({lazy.call(&Journal::append, 1), eager.call(&Journal::append, 2)});
  cluster.add_worker("new", {"--resources", "licence=1"});
  drain();
  tally("eager").await(2);
  CHECK(entries_of(eager) == Entries{2});
  CHECK(tally("lazy").count() == 1);
  CHECK(entries_of(lazy) == Entries{1});
}

TEST_CASE_METHOD(Drains, "an actor that throws as it is saved or restored is lost, with that error") {
  const auto traveller = client.actor<Traveller>(tally("steps"), GENERATE(1, 2));
  entries_of(traveller);
  drain();
  cluster.add_worker("new");
  CHECK_THAT(error_of<weft::ActorLost>(traveller.call(&Journal::read)),
             ContainsSubstring("in its move") && ContainsSubstring("cannot travel"));
}

TEST_CASE_METHOD(Drains, "an actor that cannot move takes calls until its draining worker ends, with a warning") {
  const CapturedErrors errors{path("errors")};
  auto journal = client.actor<FixedJournal>(tally("lives"));
  entries_of(journal);
  begin_drain();
  errors.await("cannot move");
  CHECK(journal.call(&Journal::append, 1).get() == 1);

  SECTION("its handle is dropped in time") {
    journal = {};
    CHECK(old.exit_status() == 0);
    CHECK(tally("lives").count() == 2);
  }
  SECTION("the worker is ended") {
    send_signal(tally("lives").adder(), SIGKILL);
    CHECK_THAT(error_of<weft::ActorLost>(journal.call(&Journal::read)), ContainsSubstring("could not move"));
  }
}

}  // namespace
}  // namespace e2e
