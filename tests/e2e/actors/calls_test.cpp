// The order of calls, their arguments and results, and calls that are stopped or wait for each other.

#include <future>

#include "tests/e2e/actors/journal.hpp"
#include "tests/e2e/support/e2e.hpp"

namespace e2e {
namespace {

using JournalActor = weft::Actor<Journal>;

constexpr long calls_per_caller = 1000;

/// Appends this caller's numbers, some of them as the results of tasks. Only the last future is kept.
weft::Future<long> append_series(const weft::Client& client, const JournalActor& journal, long caller) {
  weft::Future<long> last;
  for (const long entry : numbers(calls_per_caller, caller * calls_per_caller)) {
    last = entry % 50 == 0 ? journal.call(&Journal::append, client.submit(inc, entry - 1))
                           : journal.call(&Journal::append, entry);
  }
  return last;
}

/// Passes each entry on in a call of its own, and does not wait for it.
struct Relay {
  void pass_on(long entry) { last = journal.call(&Journal::append, weft::get_client().submit(inc, entry - 1)); }
  [[nodiscard]] weft::Future<long> last_call() const { return last; }

  JournalActor journal;
  weft::Future<long> last{};
};
WEFT_TASK(Relay::pass_on);
WEFT_TASK(Relay::last_call);

TEST_CASE_METHOD(Sandbox, "the calls of threads, tasks and actors each run once, in their caller's order") {
  const weft::Client client = start({.nworkers = 2, .nthreads = 2, .in_process = GENERATE(false, true)});
  const JournalActor journal = client.actor<Journal>();
  const auto in_task = [](long caller, const JournalActor& given) {
    return append_series(weft::get_client(), given, caller);
  };
  std::vector<weft::Future<long>> last_calls = client.map(in_task, {0, 1, 2}, journal);
  auto on_thread = std::async(std::launch::async, append_series, client, journal, 3);
  last_calls.push_back(append_series(client, journal, 4));
  const auto relay = client.actor<Relay>(journal);
  for (const long entry : numbers(calls_per_caller, 5 * calls_per_caller))
    static_cast<void>(relay.call(&Relay::pass_on, entry));
  last_calls.push_back(relay.call(&Relay::last_call));
  last_calls.push_back(on_thread.get());
  client.gather(last_calls);

  Entries entries = entries_of(journal);
  std::ranges::stable_sort(entries, {}, [](long entry) { return entry / calls_per_caller; });
  CHECK((entries == numbers(6 * calls_per_caller, 0)));
}

TEST_CASE_METHOD(Sandbox, "a call that lacks an input holds back only its own caller, until the input ends") {
  const weft::Client client = local_cluster(1, 2);
  const JournalActor journal = client.actor<Journal>();
  const auto gated = client.submit(hold, tally("started"), tally("gate"));
  const bool input_fails = GENERATE(false, true);
  const auto input = input_fails ? client.after(gated).submit(fail_with, "no input") : gated;
  const auto first = journal.call(&Journal::append, input);
  const auto second = journal.call(&Journal::append, 2);
  CHECK(client.submit([](const JournalActor& given) { return given.call(&Journal::append, 1); }, journal).get() == 1);
  tally("gate").add();
  second.get();
  CHECK(first.wait_for(connect_timeout));
  CHECK(first.failed() == input_fails);
  CHECK(entries_of(journal) == (input_fails ? Entries{1, 2} : Entries{1, 0, 2}));
}

TEST_CASE_METHOD(Sandbox, "a call that throws leaves the actor alive, and is named with the actor's label") {
  const weft::Client client = local_cluster(1, 1);
  const JournalActor journal = client.with({.label = "the books"}).actor<Journal>();
  const auto thrown = journal.call(&Journal::append_and_throw, 1);
  CHECK_THAT(error_of<weft::TaskFailed>(thrown), ContainsSubstring("a bad entry") &&
                                                     ContainsSubstring("append_and_throw(1)") &&
                                                     ContainsSubstring("the books"));
  const auto failed = client.submit(fail_with, "no input");
  failed.wait();
  CHECK_THAT(error_of<weft::TaskFailed>(journal.call(&Journal::append, failed)), ContainsSubstring("no input"));
  CHECK(entries_of(journal) == Entries{1});
}

TEST_CASE_METHOD(Sandbox, "the calls of a task run although it has dropped their futures and ended") {
  const weft::Client client = local_cluster(2, 1);
  const JournalActor journal = client.actor<Journal>();
  const auto blocker = journal.call(&Journal::append_at_gate, 0, tally("started"), tally("gate"));
  tally("started").await();
  const auto call_and_leave = [](const JournalActor& given, bool throws) {
    for (const long entry : {1, 2, 3}) static_cast<void>(given.call(&Journal::append, entry));
    if (throws) fail_with("too late");
  };
  client.submit(call_and_leave, journal, GENERATE(false, true)).wait();
  tally("gate").add();
  CHECK(entries_of(journal) == Entries{0, 1, 2, 3});
}

TEST_CASE_METHOD(Sandbox, "a cancelled call does not run, or is stopped, and later calls go on") {
  const weft::Client client = local_cluster(1, 1);
  const JournalActor journal = client.actor<Journal>();
  const auto running = journal.call(&Journal::run_until_stopped, tally("started"), tally("never"));
  const auto queued = journal.call(&Journal::append, 1);
  const auto input = client.submit(heed_stop, tally("input"), tally("never"));
  const auto held = journal.call(&Journal::append, input);
  const auto kept = journal.call(&Journal::append, 3);
  tally("started").await();
  for (const auto& call : {queued, held}) call.cancel();
  reach_every_worker(client);
  running.cancel();
  CHECK(kept.get() == 1);
  CHECK(tally("started").count() == 2);
  CHECK_THROWS_AS(running.get(), weft::Cancelled);
  for (const auto& call : {queued, held}) CHECK_THROWS_AS(call.get(), weft::Cancelled);
  CHECK(entries_of(journal) == Entries{3});
}

TEST_CASE_METHOD(Sandbox, "the next call waits for a cancelled one that runs on") {
  const weft::Client client = local_cluster(1, 2);
  const JournalActor journal = client.actor<Journal>();
  const auto stubborn = journal.call(&Journal::append_at_gate, 1, tally("started"), tally("gate"));
  tally("started").await();
  stubborn.cancel();
  const auto next = journal.call(&Journal::append, 2);
  reach_every_worker(client);
  tally("gate").add();
  CHECK(entries_of(journal) == Entries{1, 2});
}

TEST_CASE_METHOD(Sandbox, "a call that outlasts the actor's timeout is stopped, and the actor lives on") {
  const weft::Client client = local_cluster(1, 1);
  const JournalActor journal = client.with({.retries = 1, .timeout = 1s}).actor<Journal>();
  const auto endless = journal.call(&Journal::run_until_stopped, tally("started"), tally("never"));
  const auto next = journal.call(&Journal::append, 1);
  CHECK_THAT(error_of<weft::TimedOut>(endless), ContainsSubstring("run_until_stopped"));
  CHECK(next.get() == 1);
  CHECK(tally("started").count() == 2);
}

TEST_CASE_METHOD(Sandbox, "an actor is built, called and destroyed while tasks have every slot") {
  const weft::Client client = local_cluster(1, 1);
  const auto busy = client.submit(hold, tally("started"), tally("gate"));
  tally("started").await();
  const auto queued = client.map(inc, numbers(1000, 0));
  CHECK(client.actor<FixedJournal>(tally("lives")).call(&Journal::append, 1).get() == 1);
  tally("lives").await(2);
  CHECK_FALSE(busy.done());
  tally("gate").add();
}

TEST_CASE_METHOD(Sandbox, "the calls of many actors on one slot run at once") {
  constexpr long count = 50;
  const weft::Client client = local_cluster(1, 1);
  std::vector<weft::Future<long>> calls;
  calls.reserve(count);
  for (long i = 0; i < count; ++i)
    calls.push_back(client.actor<Journal>().call(&Journal::append_at_gate, i, tally("started"), tally("gate")));
  tally("started").await(count);
  CHECK(client.submit(inc, 1).get() == 2);
  tally("gate").add();
  CHECK(total(client.gather(calls)) == count);
}

TEST_CASE_METHOD(Sandbox, "large arguments and results of calls keep their place in the order") {
  const weft::Client client = local_cluster(2, 1);
  const JournalActor journal = on(client, "w-0").actor<Journal>();
  const auto append_blocks = [](const JournalActor& given) {
    const Entries block = numbers(large, 1);  // Its later uses become a shared part.
    std::vector<weft::Future<long>> lengths;
    for (int i = 0; i < 4; ++i) {
      lengths.push_back(given.call(&Journal::append_all, block));
      lengths.push_back(given.call(&Journal::append, 0));
    }
    for (long i = 0; i < std::ssize(lengths); i += 2) {
      if (lengths[i + 1].get() != lengths[i].get() + 1) fail_with("the calls have changed their order");
    }
  };
  append_blocks(journal);
  on(client, "w-1").submit(append_blocks, journal).get();
  static_cast<void>(journal.call(&Journal::append_all, on(client, "w-1").submit(numbers, large, 1)));
  const auto entries = journal.call(&Journal::read);
  static_cast<void>(journal.call(&Journal::append, 1));
  CHECK(on(client, "w-1").submit(total, entries).get() == 9 * large_total);
  CHECK(total(entries.get()) == 9 * large_total);
}

struct Peer {
  [[nodiscard]] long answer() const { return 42; }
  [[nodiscard]] weft::Future<long> defer_to(const weft::Actor<Peer>& other) const { return other.call(&Peer::answer); }
  /// Waits for the first of the peers to ask the others.
  [[nodiscard]] long ask(std::vector<weft::Actor<Peer>> peers) const {
    if (peers.empty()) return answer();
    const weft::Actor<Peer> next = peers.front();
    peers.erase(peers.begin());
    return next.call(&Peer::ask, peers).get();
  }
  [[nodiscard]] long ask_through_task(const weft::Actor<Peer>& other) const {
    const auto task = [](const weft::Actor<Peer>& given) { return given.call(&Peer::answer).get(); };
    return weft::get_client().submit(task, other).get();
  }
};
WEFT_TASK(Peer::answer);
WEFT_TASK(Peer::defer_to);
WEFT_TASK(Peer::ask);
WEFT_TASK(Peer::ask_through_task);

TEST_CASE_METHOD(Sandbox, "a call may return the future of a later call of its own actor") {
  const weft::Client client = local_cluster(1, 1);
  const auto peer = client.actor<Peer>();
  CHECK(peer.call(&Peer::defer_to, peer).get() == 42);

  const auto unbuilt = client.after(client.submit(hold, tally("started"), tally("gate"))).actor<Peer>();
  const auto deferred = peer.call(&Peer::defer_to, unbuilt);
  CHECK(peer.call(&Peer::answer).get() == 42);
  tally("gate").add();
  CHECK(deferred.get() == 42);
}

TEST_CASE_METHOD(Sandbox, "calls that wait for each other in a cycle are named, and their actors live on") {
  const weft::Client client = local_cluster(2, 1);
  const auto peer = [&](const std::string& label) { return client.with({.label = label}).actor<Peer>(); };
  const std::vector peers{peer("alone"), peer("first"), peer("second"), peer("parent")};
  const auto on_itself = peers[0].call(&Peer::ask, std::vector{peers[0]});
  const auto there_and_back = peers[1].call(&Peer::ask, std::vector{peers[2], peers[1]});
  const auto through_task = peers[3].call(&Peer::ask_through_task, peers[3]);

  const auto cycle = ContainsSubstring("in a cycle");
  CHECK_THAT(error_of<weft::Unschedulable>(on_itself), cycle && ContainsSubstring("alone"));
  CHECK_THAT(error_of<weft::Unschedulable>(there_and_back),
             cycle && ContainsSubstring("first") && ContainsSubstring("second"));
  CHECK_THAT(error_of<weft::Unschedulable>(through_task), cycle && ContainsSubstring("ask_through_task"));
  CHECK(peers[0].call(&Peer::ask, std::vector{peers[1], peers[2], peers[3]}).get() == 42);
}

TEST_CASE_METHOD(Sandbox, "a checkpoint takes nothing that depends on an actor for an equal call, in any run") {
  const auto append_in_task = [](const JournalActor& given) {
    const auto first = given.call(&Journal::append, 0);
    return first.get() + given.call(&Journal::append, 0).get();
  };
  const auto own_actor = [](const Tally& lives) {
    const weft::Client client = weft::get_client();
    return client.submit(counted, client.actor<Journal>().call(&Journal::append, 0), lives).get();
  };
  for (const long run : {1, 2}) {
    const weft::Client client = start({.checkpoint = path("run.db"), .nworkers = 1}).with({.durable = true});
    const JournalActor journal = client.actor<Journal>();
    for (const long length : {1, 2})
      CHECK(client.submit(counted, journal.call(&Journal::append, 0), tally("readers")).get() == length);
    CHECK(client.submit(append_in_task, journal).get() == 3 + 4);
    CHECK(entries_of(journal).size() == 4);
    CHECK(tally("readers").count() == 2 * run);
    CHECK(client.submit(own_actor, tally("own")).get() == 1);
  }
  CHECK(tally("own").count() == 1);
}

}  // namespace
}  // namespace e2e
