// How an actor is built, what it reserves, how its handles travel, and when it is destroyed.

#include <atomic>
#include <csignal>
#include <mutex>

#include "tests/e2e/actors/journal.hpp"
#include "tests/e2e/support/e2e.hpp"

namespace e2e {
namespace {

using JournalActor = weft::Actor<Journal>;
using FixedActor = weft::Actor<FixedJournal>;

class Greeter {
 public:
  Greeter(std::string greeting, long times) : greeting_{std::move(greeting)}, times_{times} {}
  explicit Greeter(weft::Future<long> times) : greeting_{"later"}, later_{std::move(times)} {}

  [[nodiscard]] std::string greet() const { return greeting_ + " " + std::to_string(times_); }
  [[nodiscard]] long await_times() const { return later_.get(); }

 private:
  std::string greeting_;
  long times_ = 0;
  weft::Future<long> later_;
};
WEFT_TASK(Greeter::greet);
WEFT_TASK(Greeter::await_times);

TEST_CASE_METHOD(Sandbox, "a constructor takes values, futures of values, and futures themselves") {
  const weft::Client client = local_cluster(2, 2);
  CHECK(client.actor<Greeter>("hello", 2).call(&Greeter::greet).get() == "hello 2");
  CHECK(entries_of(client.actor<Journal>()).empty());
  CHECK(entries_of(client.actor<Journal>(Entries{1, 2})) == Entries{1, 2});
  CHECK(entries_of(client.actor<Journal>(client.map(inc, {1, 2}))) == Entries{2, 3});
  CHECK(total(entries_of(client.actor<Journal>(numbers(large, 1)))) == large_total);
  CHECK(total(entries_of(on(client, "w-0").actor<Journal>(on(client, "w-1").submit(numbers, large, 1)))) ==
        large_total);

  const auto pending = client.submit(hold, tally("started"), tally("gate"));
  const auto greeting = client.actor<Greeter>("hello", pending).call(&Greeter::greet);
  const auto keeper = client.actor<Greeter>(pending);
  CHECK(keeper.call(&Greeter::greet).get() == "later 0");
  CHECK_FALSE(greeting.done());
  tally("gate").add();
  CHECK(greeting.get() == "hello 0");
  CHECK(keeper.call(&Greeter::await_times).get() == 0);
}

struct Named {
  [[nodiscard]] std::string name() const { return text; }
  std::string text = "named";
};
WEFT_TASK(Named::name);

struct Shape {
  virtual ~Shape() = default;
  [[nodiscard]] virtual long corners() const = 0;
};
WEFT_TASK(Shape::corners);

struct Square final : Shape, Named {
  [[nodiscard]] long corners() const override { return 4; }
};

/// An aggregate whose members are no values.
struct Guarded {
  long bump() & noexcept { return ++count; }

  std::mutex mutex;
  std::atomic<long> count{0};
  const char* text = nullptr;
};
WEFT_TASK(Guarded::bump);

TEST_CASE_METHOD(Sandbox, "any class can be an actor, with the methods of its bases and virtual ones") {
  const weft::Client client = local_cluster(1, 1);
  const auto square = client.actor<Square>();
  CHECK(square.call(&Shape::corners).get() == 4);
  CHECK(square.call(&Square::name).get() == "named");
  const auto guarded = client.actor<Guarded>();
  CHECK(client.gather({guarded.call(&Guarded::bump), guarded.call(&Guarded::bump)}) == Entries{1, 2});
  CHECK(client.actor<FixedJournal>(tally("lives")).call(&FixedJournal::append, 7).get() == 1);

  CHECK_THROWS_WITH(square.call(&Square::corners), ContainsSubstring("WEFT_TASK"));
  CHECK_THROWS_WITH(JournalActor{}.call(&Journal::read), ContainsSubstring("empty"));
}

/// Makes a journal of its own, and writes to another.
struct Clerk {
  JournalActor open(long first) { return own = weft::get_client().actor<Journal>(Entries{first}); }
  void write(long entry) const { given.call(&Journal::append, entry).get(); }

  JournalActor given;
  JournalActor own{};
};
WEFT_TASK(Clerk::open);
WEFT_TASK(Clerk::write);

TEST_CASE_METHOD(Sandbox, "a handle passes through tasks, values and other actors") {
  using Shelf = std::map<std::string, std::vector<JournalActor>>;
  const weft::Client client = local_cluster(2, 1);
  const JournalActor journal = on(client, "w-0").actor<Journal>();
  const auto write = [](const Shelf& shelf, long entry) {
    shelf.at("a").front().call(&Journal::append, entry).get();
    return shelf;
  };
  const Shelf shelf{{"a", {journal, {}}}};
  CHECK(on(client, "w-1").submit(write, shelf, 1).get() == shelf);
  CHECK(on(client, "w-0").submit(write, client.scatter(shelf), 2).get() == shelf);
  auto clerk = on(client, "w-1").actor<Clerk>(journal);
  clerk.call(&Clerk::write, 3).get();
  CHECK(entries_of(journal) == Entries{1, 2, 3});

  const JournalActor from_actor = clerk.call(&Clerk::open, 4).get();
  clerk = {};
  const JournalActor from_task = client.submit([] { return weft::get_client().actor<Journal>(Entries{5}); }).get();
  CHECK(entries_of(from_actor) == Entries{4});
  CHECK(entries_of(from_task) == Entries{5});
  CHECK_FALSE(from_actor == from_task);
}

struct Keeper {
  void keep(FixedActor other) { kept = std::move(other); }
  FixedActor kept;
};
WEFT_TASK(Keeper::keep);

TEST_CASE_METHOD(Sandbox, "the object is destroyed after the last handle and the last call") {
  const weft::Client client = local_cluster(2, 1);
  const Tally lives = tally("lives");
  FixedActor journal = client.actor<FixedJournal>(lives);
  entries_of(journal);
  const auto check_that_it_lives = [&] {
    journal = {};
    reach_every_worker(client);
    CHECK(lives.count() == 1);
  };

  SECTION("calls are queued") {
    const auto first = journal.call(&Journal::append_at_gate, 1, tally("started"), tally("gate"));
    const auto last = journal.call(&Journal::append, first);
    check_that_it_lives();
    tally("gate").add();
    CHECK(last.get() == 2);
    lives.await(2);
  }
  SECTION("a task has a handle") {
    const auto use = [](const FixedActor& given, long) { return given.call(&Journal::append, 1).get(); };
    const auto result = client.submit(use, journal, client.submit(hold, tally("started"), tally("gate")));
    check_that_it_lives();
    tally("gate").add();
    CHECK(result.get() == 1);
    lives.await(2);
  }
  SECTION("a value has a handle") {
    const auto value = client.submit(
        [](const FixedActor& given) {
          return std::pair{given, numbers(large, 0)};
        },
        journal);
    value.wait();
    check_that_it_lives();
    CHECK(entries_of(value.get().first).empty());
  }
  SECTION("another actor has a handle") {
    const auto keeper = client.actor<Keeper>();
    keeper.call(&Keeper::keep, journal).get();
    check_that_it_lives();
  }
  lives.await(2);
  await_task_count(client, "held", 0);
}

/// Writes to another journal as it is destroyed.
class Testator {
 public:
  explicit Testator(FixedActor heir, Tally will) : heir_{std::move(heir)}, will_{std::move(will)} {}
  ~Testator() {  // NOLINT(bugprone-exception-escape): a test may end there.
    heir_.call(&Journal::append_at_gate, weft::get_client().submit(inc, 1).get(), will_, will_).get();
  }
  void touch(const Tally& calls) const { calls.add(); }

 private:
  FixedActor heir_;
  Tally will_;
};
WEFT_TASK(Testator::touch);

TEST_CASE_METHOD(Sandbox, "the end of the program waits for the last calls and the destructors, which may use weft") {
  {
    const weft::Client client = start({.nworkers = 2, .nthreads = 1, .in_process = GENERATE(false, true)});
    const auto testator = client.actor<Testator>(client.actor<FixedJournal>(tally("lives")), tally("will"));
    testator.call(&Testator::touch, tally("built")).get();
    for (int i = 0; i < 100; ++i) static_cast<void>(testator.call(&Testator::touch, tally("calls")));
  }
  CHECK(tally("calls").count() == 100);
  CHECK(tally("will").count() == 1);
  CHECK(tally("lives").count() == 2);
}

/// The constructor of its first try returns only once it has timed out.
struct Late : FixedJournal {
  Late(const Tally& lives, const Tally& never) : FixedJournal{lives} {
    if (weft::this_task::attempt() == 0) heed_stop(Tally{never.path + "-started"}, never);
  }
};

TEST_CASE_METHOD(Sandbox, "a constructor that returns after its timeout is undone, and tried again") {
  const weft::Client client = local_cluster(1, 1);
  const auto late = client.with({.retries = 20, .timeout = 1s}).actor<Late>(tally("lives"), tally("never"));
  tally("lives").await(3);
}

/// Its constructor fails in its first tries, by an exception or by a crash.
struct Reluctant : Journal {
  Reluctant(const Tally& tries, long failures, bool crashes) {
    tries.add();
    if (tries.count() > failures) return;
    if (crashes) static_cast<void>(std::raise(SIGSEGV));
    fail_with("not today");
  }
};

TEST_CASE_METHOD(Sandbox, "the calls of an actor that cannot be built give the reason") {
  const weft::Client client = local_cluster(1, 1);
  const auto thrower = client.actor<Reluctant>(tally("tries"), 1, false);
  for (int call = 0; call < 2; ++call) {
    CHECK_THAT(error_of<weft::TaskFailed>(thrower.call(&Journal::read)),
               ContainsSubstring("not today") && ContainsSubstring("Reluctant was not built"));
  }
  CHECK(tally("tries").count() == 1);
  const auto bad_input = client.actor<Greeter>("hello", client.submit(fail_with, "no input"));
  CHECK_THAT(error_of<weft::TaskFailed>(bad_input.call(&Greeter::greet)), ContainsSubstring("no input"));
  const auto too_wide = client.with({.cpus = 2}).actor<Journal>();
  CHECK_THAT(error_of<weft::Unschedulable>(too_wide.call(&Journal::read)), ContainsSubstring("Journal was not built"));
}

TEST_CASE_METHOD(Sandbox, "a constructor is tried again like a task, and a call is not") {
  const weft::Client client = local_cluster(1, 1);
  const auto patient = client.with({.retries = 2}).actor<Reluctant>(tally("tries"), 2, false);
  CHECK_THROWS_AS(patient.call(&Journal::append_and_throw, 1).get(), weft::TaskFailed);
  CHECK(entries_of(patient) == Entries{1});
  CHECK(tally("tries").count() == 3);

  CHECK(client.actor<Reluctant>(tally("crashes"), 1, true).call(&Journal::append, 1).get() == 1);
  CHECK(tally("crashes").count() == 2);
  CHECK_THAT(error_of<weft::ActorLost>(client.actor<Reluctant>(tally("more"), 99, true).call(&Journal::read)),
             ContainsSubstring("Reluctant") && ContainsSubstring("SIGSEGV"));
}

TEST_CASE_METHOD(Sandbox, "an actor keeps what it reserves until it is destroyed") {
  const weft::Client client =
      start({.nworkers = 1, .nthreads = 2, .memory_limit = "1GB", .resources = {{"licence", 1}}});
  const weft::Client reserving =
      client.with(GENERATE(weft::TaskOptions{.resources = {{"licence", 1}}}, weft::TaskOptions{.memory = 600'000'000}));
  FixedActor holder = reserving.actor<FixedJournal>(tally("lives"));
  entries_of(holder);
  const auto lives_seen = reserving.submit([](const Tally& lives) { return lives.count(); }, tally("lives"));
  CHECK(client.submit(inc, holder.call(&Journal::append, 1)).get() == 2);
  holder = {};
  CHECK(lives_seen.get() == 2);
}

TEST_CASE_METHOD(Sandbox, "the cpus of a worker's actors add up to at most its slots, and tasks still run") {
  const weft::Client client = local_cluster(1, 2);
  const weft::Client one_cpu = client.with({.cpus = 1});
  std::vector actors{one_cpu.actor<FixedJournal>(tally("lives")), one_cpu.actor<FixedJournal>(tally("lives"))};
  for (const FixedActor& actor : actors) entries_of(actor);
  const auto third = one_cpu.actor<FixedJournal>(tally("lives")).call(&Journal::append, 1);
  CHECK(client.with({.cpus = 2}).submit(inc, client.submit(inc, 1)).get() == 3);
  CHECK(entries_of(client.actor<Journal>()).empty());
  CHECK(tally("lives").count() == 2);
  actors.pop_back();
  CHECK(third.get() == 1);
}

long setting = 0;

struct SettingReader {
  [[nodiscard]] Entries read() const { return {at_construction, setting}; }
  long at_construction = setting;
};
WEFT_TASK(SettingReader::read);

TEST_CASE_METHOD(Sandbox, "an actor is built after the setups and the `after` of its client") {
  const weft::Client client = local_cluster(1, 2);
  client.setup([] { setting = 1; });
  const auto reader = client.actor<SettingReader>();
  CHECK(reader.call(&SettingReader::read).get() == Entries{1, 1});
  client.setup([] { setting = 2; });
  CHECK(reader.call(&SettingReader::read).get() == Entries{1, 2});

  const auto before = client.submit(hold, tally("started"), tally("gate"));
  const auto length = client.after(before).actor<FixedJournal>(tally("lives")).call(&Journal::append, 1);
  reach_every_worker(client);
  CHECK(tally("lives").count() == 0);
  tally("gate").add();
  CHECK(length.get() == 1);
  CHECK_THROWS_AS(entries_of(client.after(client.submit(fail_with, "no")).actor<Journal>()), weft::TaskFailed);
}

}  // namespace
}  // namespace e2e
