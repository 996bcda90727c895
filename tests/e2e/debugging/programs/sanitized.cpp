// A program for sanitizers. Without an argument it uses much of weft and has no fault. With "race", two tasks race.

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <map>
#include <numeric>
#include <source_location>
#include <stdexcept>
#include <string>
#include <thread>

#include <weft/exec.hpp>
#include <weft/weft.hpp>

using namespace std::chrono_literals;
using Numbers = weft::Buffer<long>;

void expect(bool holds, std::source_location where = std::source_location::current()) {
  if (holds) return;
  std::fprintf(stderr, "wrong result on line %u\n", where.line());
  std::abort();
}

template <class Body>
void on_threads(Body body) {
  std::vector<std::jthread> threads;
  threads.reserve(3);
  for (int i = 0; i < 3; ++i) threads.emplace_back(body);
}

std::map<std::string, long> table;

void fill_table(long value) { table = {{"one", value}}; }
WEFT_TASK(fill_table);

long walk(long lo, long hi) {
  const auto& unit = weft::worker_local("unit", [] { return std::vector<long>{table.at("one")}; });
  if (hi - lo == 1) return lo * unit.front() * table.at("one");
  const weft::Client client = weft::get_client();
  const long mid = (lo + hi) / 2;
  const std::vector<long> sums = client.gather({client.submit(walk, lo, mid), client.submit(walk, mid, hi)});
  return sums[0] + sums[1];
}
WEFT_TASK(walk);

std::string text(std::size_t size) { return std::string(size, 'x'); }
WEFT_TASK(text);

std::size_t length(const std::string& given) { return given.size(); }
WEFT_TASK(length);

Numbers ones(std::size_t count) {
  Numbers numbers{count};
  std::fill(numbers.begin(), numbers.end(), 1);
  return numbers;
}
WEFT_TASK(ones);

long ends(const Numbers& numbers) { return numbers[0] + numbers[numbers.size() - 1]; }
WEFT_TASK(ends);

long fail(long) { throw std::runtime_error{"this message is long enough to be on the heap"}; }
WEFT_TASK(fail);

void wait_for_stop() {
  while (!weft::this_task::stop_requested()) std::this_thread::sleep_for(1ms);
}
WEFT_TASK(wait_for_stop);

void wait_for_child() { weft::get_client().submit(wait_for_stop).get(); }
WEFT_TASK(wait_for_child);

long sum_ranks(int) { return weft::this_task::gang().all_gather(text(100)).size() == 2 ? 1 : 0; }
WEFT_TASK(sum_ranks);

template <class Error, class T>
bool throws(const weft::Future<T>& future) {
  try {
    (void)future.get();
  } catch (const Error& error) {
    return !std::string{error.what()}.empty();
  }
  return false;
}

// Each thread has its own copies of the futures, so the last owner is a matter of chance.
void share_futures(const weft::Client& client) {
  for (const std::size_t size : {40, 200, 900, 5'000, 100'000}) {
    const auto read = [size, value = client.submit(text, size), failed = client.submit(fail, 1)] {
      while (!value.done() || !failed.done()) value.wait_for(100us);
      expect(value.get().size() == size && throws<weft::TaskFailed>(failed));
    };
    std::vector<std::jthread> threads;
    threads.reserve(3);
    for (int i = 0; i < 3; ++i) threads.emplace_back(read);
  }
}

void move_values(const weft::Client& client) {
  for (const std::size_t count : {100, 10'000, 300'000}) {
    const weft::Future<Numbers> made = client.submit(ones, count);
    const weft::Future<Numbers> sent = client.scatter(ones(count));
    std::vector<weft::Future<long>> readers;
    for (const weft::WorkerInfo& worker : client.workers()) {
      for (const weft::Future<Numbers>& input : {made, made, sent})
        readers.push_back(client.with({.workers = {worker.name}}).submit(ends, input));
    }
    for (const weft::Future<long>& reader : weft::as_completed(readers)) expect(reader.get() == 2);
    expect(ends(made.get()) == 2);
  }
  const std::vector<std::string> texts(20, text(2'000));
  expect(weft::when_all(client.map(length, texts)).get().back() == 2'000);
}

void use_callbacks(const weft::Client& client) {
  std::vector<std::future<std::string>> seen;
  for (int i = 0; i < 20; ++i) {
    const auto promise = std::make_shared<std::promise<std::string>>();
    seen.push_back(promise->get_future());
    client.submit(text, 100).add_done_callback([promise](const auto& done) { promise->set_value(done.get()); });
  }
  const weft::Seceded seceded;
  for (std::future<std::string>& each : seen) expect(each.get().size() == 100);
}

void cancel_tasks(const weft::Client& client) {
  const weft::Future<void> parent = client.submit(wait_for_child);
  expect(!parent.wait_for(20ms));
  parent.cancel();
  expect(throws<weft::Cancelled>(parent));
  expect(throws<weft::TimedOut>(client.with({.retries = 1, .timeout = 10ms}).submit(wait_for_stop)));
}

void use_everything(const weft::Client& client) {
  expect(client.submit(walk, 0, 500).get() == 124'750);
  share_futures(client);
  move_values(client);
  use_callbacks(client);
  cancel_tasks(client);
  expect(!client.scheduler_info().empty());
  expect(client.with({.durable = true}).submit(text, 5'000).then(length).get() == 5'000);
  expect(weft::exec({"echo"}).output == "\n");
}

void use_everything_in_task() { use_everything(weft::get_client()); }
WEFT_TASK(use_everything_in_task);

long unguarded = 0;
std::atomic<int> arrived{0};

// Relaxed operations make the two tasks overlap without ordering their writes.
void racing_task() {
  const auto meet = [](int count) {
    arrived.fetch_add(1, std::memory_order_relaxed);
    while (arrived.load(std::memory_order_relaxed) < count) std::this_thread::yield();
  };
  meet(2);
  ++unguarded;
  meet(4);
}

int main(int argc, char** argv) {
  if (argc > 1) {
    const weft::Client client = weft::init(argc, argv);
    client.gather(client.map([](int) { racing_task(); }, {0, 1}));
    return 0;
  }
  const weft::Client client = weft::init(argc, argv, {.nworkers = 2, .nthreads = 3});
  client.setup(fill_table, 1);
  const weft::Future<void> nested = client.submit(use_everything_in_task);
  on_threads([&client] { use_everything(client); });
  nested.get();
  expect(client.gather(client.gang(sum_ranks, {0, 1})).front() == 1);

  const weft::Future<void> unfinished = client.submit(wait_for_child);
  expect(!unfinished.wait_for(20ms));
  std::puts("done");
}
