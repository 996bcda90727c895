// How tasks and other threads wait for primitives, and where they may use them.

#include <unistd.h>

#include <future>
#include <limits>
#include <mutex>
#include <set>
#include <thread>

#include "tests/e2e/primitives/waits.hpp"

namespace e2e {
namespace {

// Waits in one of the ways that there are. It adds to `unwound` if the wait throws.
void wait_for_ever(int way, const Tally& unwound) {
  const weft::Client client = weft::get_client();
  try {
    if (way == 0) weft::Lock{client, "x"}.lock();
    if (way == 1) weft::Event{client, "x"}.wait();
    if (way == 2) weft::Queue<int>{client, "empty"}.get();
    if (way == 3) weft::Queue<int>{client, "full"}.put(2);
    if (way == 4) static_cast<void>(weft::Variable<int>{client, "x"}.get_for(1h));
  } catch (const weft::Cancelled&) {
    unwound.add();
    throw;
  }
}
WEFT_TASK(wait_for_ever);

int count_successes(double seconds) {
  const weft::Client client = weft::get_client();
  const std::chrono::duration<double> limit{seconds};
  return weft::Lock{client, "x"}.try_lock_for(limit) + weft::Event{client, "x"}.wait_for(limit) +
         weft::Queue<int>{client, "empty"}.get_for(limit).has_value() +
         weft::Queue<int>{client, "full"}.put_for(2, limit) +
         weft::Variable<int>{client, "x"}.get_for(limit).has_value();
}
WEFT_TASK(count_successes);

void poll_event(const weft::Event& event, const weft::Semaphore& held, const Tally& started) {
  const std::lock_guard guard{held};
  started.add();
  while (!event.is_set()) std::this_thread::sleep_for(5ms);
}
WEFT_TASK(poll_event);

void poll_size(const weft::Queue<int>& queue, const Tally& started) {
  started.add();
  while (queue.size() == 0) continue;
}
WEFT_TASK(poll_size);

void note_name(const weft::Lock& lock, const weft::Queue<std::string>& names) {
  const std::lock_guard guard{lock};
  names.put(where());
}
WEFT_TASK(note_name);

long wait_in_crowd(const weft::Client& client, const weft::Event& event) {
  const auto waiters = client.map(await_event, std::vector<weft::Event>(300, event));
  const auto setter = client.with({.priority = -1}).submit(set_event, event);
  return total(client.gather(waiters));
}

struct Handles {
  weft::Lock lock;
  weft::Semaphore semaphore;
  std::vector<weft::Event> events;
  weft::Queue<int> queue;
  weft::Variable<int> empty;
};

TEST_CASE_METHOD(Sandbox, "hundreds of tasks on one slot wait for an event that a later task sets") {
  const weft::Client client = local_cluster(1, 1);
  const weft::Event event{client, "go"};
  CHECK(wait_in_crowd(client, event) == 300);
  CHECK(event.is_set());
  event.clear();
  CHECK(!event.is_set());
  CHECK(client.submit([](const weft::Event& awaited) { return wait_in_crowd(weft::get_client(), awaited); }, event)
            .get() == 300);
}

TEST_CASE_METHOD(Sandbox, "tasks that poll on one slot let the task start for which they wait") {
  const weft::Client client = local_cluster(1, 1);
  const weft::Event event{client, "go"};
  const weft::Queue<int> queue{client, "queue"};
  const Tally started = tally("started");
  const std::vector pollers{client.submit(poll_event, event, weft::Semaphore{client, "held", 2}, started),
                            client.submit(poll_size, queue, started)};
  started.await(2);
  client.submit(set_event, event).get();
  queue.put(1);
  client.gather(pollers);
  CHECK(started.count() == 2);
}

TEST_CASE_METHOD(Sandbox, "a wait that is cancelled or runs out has no effect, and the process stays") {
  const weft::Client client = local_cluster(1, 1);
  const weft::Lock lock{client, "x"};
  const weft::Queue<int> full{client, "full", 1};
  const weft::Queue<int> empty{client, "empty"};
  lock.lock();
  full.put(1);
  const pid_t pid = client.submit([] { return ::getpid(); }).get();

  const Tally unwound = tally("unwound");
  const auto waiters = client.map(wait_for_ever, {0, 1, 2, 3, 4}, unwound);
  for (const char* words : {"lock 'x'", "event 'x' to be set", "queue 'empty', which is empty",
                            "queue 'full', which is full with 1 item", "variable 'x' to be set"})
    await_waiters(client, 1, words);
  for (const weft::Future<void>& waiter : waiters) waiter.cancel();
  unwound.await(5);
  CHECK(client.gather(client.map(count_successes, {-1.0, 0.0, 1e-9, 0.01})) == std::vector(4, 0));
  CHECK_THAT(error_of<weft::TaskFailed>(client.submit(count_successes, std::numeric_limits<double>::quiet_NaN())),
             ContainsSubstring("not a number"));

  lock.unlock();
  empty.put(7);
  CHECK(lock.try_lock());
  CHECK(empty.get() == 7);
  CHECK(full.get() == 1);
  CHECK(full.size() == 0);
  CHECK(client.submit([] { return ::getpid(); }).get() == pid);
  await_task_count(client, "cancelled", 5);
}

TEST_CASE_METHOD(Sandbox, "a waiter that is cancelled before it has its slot again takes no item") {
  const weft::Client client = local_cluster(1, 1);
  const weft::Queue<int> queue{client, "q"};
  const auto consumer = client.submit([](const weft::Queue<int>& from) { return from.get(); }, queue);
  await_waiters(client, 1, "queue 'q'");
  const auto blocker = client.submit(hold, tally("started"), tally("gate"));
  tally("started").await();
  if (GENERATE(false, true)) {
    queue.put(7);
    consumer.cancel();
  } else {
    consumer.cancel();
    queue.put(7);
  }
  consumer.wait();
  reach_every_worker(client);
  tally("gate").add();
  CHECK(queue.get_for(connect_timeout) == 7);
}

TEST_CASE_METHOD(Sandbox, "setups, gangs, callbacks and a task's own threads use primitives, also with a checkpoint") {
  const weft::Client client = start({.checkpoint = path("run.db"), .nworkers = 2, .nthreads = 1, .name = "w"});
  client.wait_for_workers(2, connect_timeout);
  const weft::Lock lock{client, "names"};
  const weft::Queue<std::string> names{client, "names"};
  const auto two_names = [&] { return std::set{names.get(), names.get()}; };
  const std::set<std::string> both{"w-0", "w-1"};

  lock.lock();
  client.setup(note_name, lock, names);
  await_waiters(client, 2, "lock 'names'");
  lock.unlock();
  CHECK(two_names() == both);

  client.gather(client.gang(note_name, {lock, lock}, names));
  CHECK(two_names() == both);

  const auto from_thread = [](const weft::Lock& guarding, const weft::Queue<std::string>& queue) {
    std::async(std::launch::async, [&, name = where()] {
      const std::lock_guard guard{guarding};
      queue.put(name);
    }).get();
  };
  client.run(from_thread, lock, names);
  CHECK(two_names() == both);

  const weft::Future<long> durable = client.with({.durable = true}).submit(take_lock, lock);
  durable.add_done_callback([&lock, &names, called = tally("called")](const weft::Future<long>& done) {
    names.put(take_lock(lock) > done.get() ? "later" : "earlier");
    called.add();
  });
  tally("called").await();
  CHECK(names.get() == "later");
}

TEST_CASE_METHOD(Sandbox, "handles are values, and may have any name of a sensible length") {
  const weft::Client client = local_cluster(1, 1);
  const std::string odd{"<b>{}\n\x1b[2J\0\xff'", 13};
  const Handles sent{{client, odd}, {client, odd, 2}, {{client, odd}}, {client, std::string(1000, 'q'), 1}, {}};
  const auto pass_on = [](const Handles& handles) {
    handles.events.at(0).wait();
    handles.queue.put(5);
    return handles;
  };
  const weft::Future<Handles> returned = client.submit(pass_on, sent);
  await_waiters(client, 1, "event '<b>{}");
  CHECK_THAT(client.scheduler_info(), !ContainsSubstring("\\u001b"));
  CHECK(!weft::Event(client, odd.substr(0, 10)).is_set());
  sent.events.at(0).set();

  const weft::Variable<Handles> variable{client, "handles"};
  variable.set(returned.get());
  const Handles back = variable.get();
  CHECK(back.lock.name() == odd);
  CHECK(!back.queue.put_for(6, 0s));
  CHECK(back.queue.get() == 5);
  const std::scoped_lock all{back.lock, back.semaphore, sent.semaphore};
  CHECK(!sent.lock.try_lock());
  CHECK(!back.semaphore.try_lock());
  CHECK_THAT(thrown_by<weft::Error>([&] { back.empty.set(1); }), ContainsSubstring("this handle is empty"));
  CHECK_THAT(thrown_by<weft::Error>([&] { return weft::Lock(client, ""); }), ContainsSubstring("has 0 bytes"));
  CHECK_THAT(thrown_by<weft::Error>([&] { return weft::Lock(client, std::string(1001, 'x')); }),
             ContainsSubstring("has 1001 bytes"));
}

}  // namespace
}  // namespace e2e
