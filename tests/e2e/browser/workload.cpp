// dashboard_workload: a client that reads one order from each line of its input, and prints "did ORDER" after each.

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <numeric>
#include <thread>
#include <utility>

#include <weft/progress.hpp>
#include <weft/weft.hpp>

namespace {

void work_for(int milliseconds) { std::this_thread::sleep_for(std::chrono::milliseconds{milliseconds}); }

std::vector<int> numbers_below(int count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

long walk(long lo, long hi) {
  if (hi - lo == 1) return lo;
  const weft::Client client = weft::get_client();
  const long mid = (lo + hi) / 2;
  const std::vector<long> sums = client.gather({client.submit(walk, lo, mid), client.submit(walk, mid, hi)});
  return sums[0] + sums[1];
}
WEFT_TASK(walk);

void parse_header(int sample) {
  throw std::runtime_error{"sample " + std::to_string(sample) + " has no <b>header</b>"};
}
WEFT_TASK(parse_header);

void read_sample(int sample) { weft::get_client().submit(parse_header, sample).get(); }
WEFT_TASK(read_sample);

// The failure is caught, and all three tasks end before the worker would report the children to the scheduler.
void survey(int sample) {
  try {
    weft::get_client().submit(read_sample, sample).get();
  } catch (const weft::TaskFailed&) {
    std::printf("skipping sample %d\n", sample);
  }
}
WEFT_TASK(survey);

void storm() {
  for (const weft::Future<void>& child : weft::get_client().map(parse_header, numbers_below(1000))) child.wait();
}
WEFT_TASK(storm);

void hold_on(int) {
  while (!weft::this_task::stop_requested()) work_for(5);
}
WEFT_TASK(hold_on);

void shout() { std::puts("</script><img src=x onerror=alert(1)> \xff"); }
WEFT_TASK(shout, "<img src=x onerror=alert(1)>\"\\");

void flood(int lines) {
  for (int line = 0; line < lines; ++line) std::printf("line %d\n", line);
}
WEFT_TASK(flood);

void crash_once() {
  if (weft::this_task::attempt() > 0) return;
  std::fputs("my last words\n", stderr);
  std::abort();
}
WEFT_TASK(crash_once);

std::string simulate(int seed) {
  work_for(150 + seed * 37 % 300);
  if (seed % 10 == 0) std::printf("seed %d converged\n", seed);
  return std::string(std::size_t{24} << 20, 'x');
}
WEFT_TASK(simulate);

std::size_t compare(const std::string& a, const std::string& b) {
  work_for(260);
  return a.size() + b.size();
}
WEFT_TASK(compare);

void publish(std::size_t) {
  work_for(200);
  const weft::Seceded seceded;
  work_for(500);
}
WEFT_TASK(publish);

std::vector<weft::Future<void>> start_pipeline(const weft::Client& client) {
  std::vector<weft::Future<void>> ends;
  for (int seed = 0; seed < 400; seed += 2) {
    ends.push_back(client.submit(
        publish, client.submit(compare, client.submit(simulate, seed), client.submit(simulate, seed + 1))));
  }
  return ends;
}

void nap(int) { work_for(25); }
WEFT_TASK(nap);

void nap_until_file(const std::string& path) {
  while (::access(path.c_str(), F_OK) != 0 && !weft::this_task::stop_requested()) work_for(5);
}
WEFT_TASK(nap_until_file);

void wait_for_all(const std::vector<weft::Future<void>>& futures) {
  for (const weft::Future<void>& future : futures) future.get();
}

void leaf(int) { work_for(20); }
WEFT_TASK(leaf);

void middle(int) { wait_for_all(weft::get_client().map(leaf, numbers_below(4))); }
WEFT_TASK(middle);

void outer(int) { wait_for_all(weft::get_client().map(middle, numbers_below(3))); }
WEFT_TASK(outer);

void rare() { work_for(300); }
WEFT_TASK(rare);

void measure(int) { work_for(weft::this_task::worker_name().ends_with("-1") ? 60 : 10); }
WEFT_TASK(measure);

// Only the first twelve end by themselves.
void sample(int number) {
  while (number >= 12 && !weft::this_task::stop_requested()) work_for(5);
}
WEFT_TASK(sample);

void visit(const std::string&) { weft::get_client().with({.label = "<b>last</b>"}).submit(sample, 99).get(); }
WEFT_TASK(visit);

// Like the handlers of many libraries, this SIGTERM handler also calls the one that was installed before it.
void handle_signals() {
  std::signal(SIGINT, SIG_IGN);
  static sighandler_t before = SIG_DFL;
  before = std::signal(SIGTERM, [](int signal) {
    if (before != SIG_DFL) before(signal);
  });
}

}  // namespace

int main(int argc, char** argv) try {
  const weft::Client client = weft::init(argc, argv);
  std::vector<weft::Future<void>> kept;
  for (std::string order; std::getline(std::cin, order);) {
    if (order == "link") std::cout << "link: " << client.dashboard_link() << '\n';
    if (order == "walk") client.submit(walk, 0, 50'000).get();
    if (order == "survey") client.submit(survey, 7).get();
    if (order == "shout") client.run(shout);
    if (order == "flood") client.submit(flood, 100'000).get();
    if (order == "chatter") client.submit(flood, 20'000).get();
    if (order == "status") std::cout << client.scheduler_info() << '\n';
    if (order == "abort") std::abort();
    if (order.starts_with("signal ")) ::kill(::getpid(), std::stoi(order.substr(7)));
    if (order == "handle") handle_signals();
    if (order == "fail everywhere") {
      for (const weft::WorkerInfo& worker : client.workers())
        client.with({.workers = {worker.name}}).submit(parse_header, 1).wait();
    }
    if (order == "crash") client.submit(crash_once).get();
    if (order == "pipeline") kept = start_pipeline(client);
    if (order == "starve") kept = client.with({.gpus = 1}).map(nap, numbers_below(3));
    if (order == "queue") kept = client.with({.resources = {{"licence", 1}}}).map(hold_on, numbers_below(3));
    if (order == "storm") client.submit(storm).get();
    if (order == "drop") {
      for (const weft::Future<void>& future : std::exchange(kept, {})) future.cancel();
    }
    if (order == "progress") {
      std::vector<weft::Future<void>> futures = client.map(nap, numbers_below(20));
      futures.push_back(client.submit(parse_header, 1));
      weft::progress(futures);
    }
    if (order.starts_with("progress until ")) {
      std::vector<weft::Future<void>> futures = client.map(nap, numbers_below(20));
      futures.push_back(client.submit(nap_until_file, order.substr(15)));
      weft::progress(futures);
    }
    if (order == "rare") client.submit(rare).get();
    if (order == "nest") kept = client.map(outer, numbers_below(1000));
    if (order == "measure") kept = client.map(measure, numbers_below(10'000));
    if (order == "visit") kept = {client.submit(visit, "north")};
    if (order == "sample") {
      kept = client.map(sample, numbers_below(12));
      wait_for_all(kept);
      for (int number = 12; number < 200; ++number) kept.push_back(client.submit(sample, number));
      (void)client.scheduler_info();  // Its answer shows that the scheduler has all the tasks.
    }
    if (order == "cancel") {
      for (const weft::Future<void>& future : kept) future.cancel();
      weft::progress(kept);
    }
    std::cout << "did " << order << std::endl;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
