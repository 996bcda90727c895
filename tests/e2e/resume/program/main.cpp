// A user's program, for tests to run, kill and run again. Each argument is a step, NAME or NAME=A,B, that prints a
// line. The checkpoint in ../version1 holds results of these functions, so their names and parameters must stay.

#include <alloca.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <numeric>

#include "tests/e2e/resume/program/revision.hpp"

void note_run(const std::string& function, long argument) {
  std::ofstream{"runs", std::ios::app} << function + " " + std::to_string(argument) + "\n";
}

namespace {

using Numbers = std::vector<long>;

Numbers numbers(long count, long first = 0) {
  Numbers values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

long sum(const Numbers& values) { return std::accumulate(values.begin(), values.end(), 0L); }

long square(long x) {
  note_run("square", x);
  return x * x;
}
WEFT_TASK(square);

long total(const Numbers& values) {
  note_run("total", static_cast<long>(values.size()));
  return sum(values);
}
WEFT_TASK(total);

Numbers series(long first, long count) {
  note_run("series", first);
  return numbers(count, first);
}
WEFT_TASK(series);

void nothing() { note_run("nothing", 0); }
WEFT_TASK(nothing);

long fragile() {
  note_run("fragile", 0);
  if (!std::filesystem::exists("fixed")) throw std::runtime_error{"not yet"};
  return 1;
}
WEFT_TASK(fragile);

// The leaf with argument X blocks while the file hold-X exists.
long leaf(long x, long sleep_us) {
  note_run("leaf", x);
  ::usleep(static_cast<useconds_t>(sleep_us));
  while (std::filesystem::exists("hold-" + std::to_string(x))) ::usleep(2000);
  return x;
}
WEFT_TASK(leaf);

long branch(long lo, long hi, long sleep_us) {
  note_run("branch", hi - lo);
  const weft::Client client = weft::get_client();
  if (hi - lo == 1) return client.submit(leaf, lo, sleep_us).get();
  const long mid = (lo + hi) / 2;
  return sum(client.gather({client.submit(branch, lo, mid, sleep_us), client.submit(branch, mid, hi, sleep_us)}));
}
WEFT_TASK(branch);

// Without shared results, the number of calls would grow exponentially.
long lattice_paths(long x, long y) {
  note_run("lattice_paths", x);
  if (x == 0 || y == 0) return 1;
  const weft::Client client = weft::get_client();
  return sum(client.gather({client.submit(lattice_paths, x - 1, y), client.submit(lattice_paths, x, y - 1)}));
}
WEFT_TASK(lattice_paths);

// Each level takes 1 MiB of stack, and the last the 8 MiB that a task may count on.
long descend(long levels) {
  const std::size_t bytes = levels == 0 ? 8'000'000 : 1 << 20;
  volatile char* frame = static_cast<char*>(alloca(bytes));
  for (std::size_t at = bytes; at > 0; at -= 64) frame[at - 1] = 1;
  return levels == 0 ? 0 : weft::get_client().submit(descend, levels - 1).get() + frame[bytes - 1];
}
WEFT_TASK(descend);

weft::Future<long> forward(long x) {
  note_run("forward", x);
  return weft::get_client().submit(square, x);
}
WEFT_TASK(forward);

weft::Client labelled(const weft::Client& client, long number) {
  return client.with({.label = "input " + std::to_string(number)});
}

// Sums a tree of two leaves for each input, in a child that has the input's label.
long study(long inputs) {
  note_run("study", inputs);
  long result = 0;
  for (long i = 0; i < inputs; ++i) result += labelled(weft::get_client(), i).submit(branch, 2 * i, 2 * i + 2, 0).get();
  return result;
}
WEFT_TASK(study);

long review(long inputs) {
  note_run("review", inputs);
  return weft::get_client().submit(study, inputs).get();
}
WEFT_TASK(review);

long durable_square(long x) { return weft::get_client().with({.durable = true}).submit(square, x).get(); }
WEFT_TASK(durable_square);

long attempt(const weft::Client& client) try { return client.submit(fragile).get(); } catch (const weft::TaskFailed&) {
  return -1;
}

long total_of_series(const weft::Client& client, long count, long length) {
  return sum(client.gather(client.map(total, client.map(series, numbers(count), length))));
}

long fetch_series(const weft::Client& client, long count, long length) {
  long result = 0;
  for (const Numbers& values : client.gather(client.map(series, numbers(count), length))) result += sum(values);
  return result;
}

long fetch_one_by_one(const weft::Client& client, long count, long length) {
  long result = 0;
  for (long first = 0; first < count; ++first) result += sum(client.submit(series, first, length).get());
  return result;
}

/// The first call has its argument to itself, and later ones share it, unless `count` is 1.
long repeat_total(const weft::Client& client, long count, long length) {
  const Numbers values = numbers(length);
  long result = 0;
  for (long i = 0; i < count; ++i) result += client.submit(total, values).get();
  return result;
}

long map_over_table(const weft::Client& client, long count, long length) {
  const auto look_up = [](long index, const Numbers& table, const std::vector<std::string>& words) {
    note_run("look_up", index);
    return table[index] + std::ssize(words);
  };
  const std::vector<std::string> words(length, "word");
  if (count == 1) return client.submit(look_up, 0, numbers(length), words).get();
  return sum(client.gather(client.map(look_up, numbers(count), numbers(length), words)));
}

/// Cancels a running task once the file `cancel` exists, and then runs one that is not durable.
long cancel_beside_series(const weft::Client& plain, const weft::Client& durable, long count) {
  const auto running = plain.submit([] {
    note_run("running", 0);
    while (!weft::this_task::stop_requested()) ::usleep(2000);
    note_run("stopped", 0);
  });
  const auto results = durable.map(series, numbers(count), 120);
  while (!std::filesystem::exists("cancel")) ::usleep(2000);
  running.cancel();
  note_run("plain", plain.submit([] { return 1L; }).get());
  return std::ssize(durable.gather(results));
}

long await_gate() {
  while (!std::filesystem::exists("gate")) ::usleep(2000);
  return 0;
}

}  // namespace

int main(int argc, char** argv) try {
  const weft::Client plain = weft::init(argc, argv);
  const weft::Client client = plain.with({.durable = true});
  long a = 0;
  long b = 0;
  const std::map<std::string, std::function<long()>> steps{
      {"squares", [&] { return sum(client.gather(client.map(square, numbers(a)))); }},
      {"plain", [&] { return plain.submit(square, a).get(); }},
      {"equal", [&] { return sum(client.gather(client.map(square, Numbers(a, b)))); }},
      {"tree", [&] { return client.submit(branch, 0, a, b).get(); }},
      {"lattice", [&] { return client.submit(lattice_paths, a, b).get(); }},
      {"descend", [&] { return client.submit(descend, a).get(); }},
      {"chain", [&] { return client.submit(square, client.submit(square, a)).get(); }},
      {"after_plain", [&] { return client.submit(total, plain.submit(series, a, 3)).get(); }},
      {"scattered", [&] { return client.submit(total, client.scatter(numbers(a, b))).get(); }},
      {"totals", [&] { return total_of_series(client, a, b); }},
      {"series", [&] { return fetch_series(client, a, b); }},
      {"one_by_one", [&] { return fetch_one_by_one(client, a, b); }},
      {"unfetched", [&] { return client.submit(series, 0, a).wait(), 0L; }},
      {"nothing", [&] { return client.submit(nothing).get(), 0L; }},
      {"forward", [&] { return client.submit(forward, a).get(); }},
      {"fragile", [&] { return attempt(client); }},
      {"measure", [&] { return static_cast<long>(measure_through(client)); }},
      {"doubled", [&] { return doubled_through(client); }},
      {"lambda", [&] { return lambda_through(client); }},
      {"objects", [&] { return objects_through(client, a); }},
      {"repeat", [&] { return repeat_total(client, a, b); }},
      {"table", [&] { return map_over_table(client, a, b); }},
      {"cancel", [&] { return cancel_beside_series(plain, client, a); }},
      {"study", [&] { return client.submit(study, a).get(); }},
      {"review", [&] { return client.submit(review, a).get(); }},
      {"labelled", [&] { return labelled(client, a).submit(square, b).get(); }},
      {"labelled_large", [&] { return sum(labelled(client, a).submit(series, b, 9000).get()); }},
      {"labelled_plain", [&] { return labelled(plain, a).submit(durable_square, b).get(); }},
      {"labelled_input", [&] { return client.submit(square, labelled(client, a).submit(square, b)).get(); }},
      {"odd_label", [&] { return client.with({.label = " a\nb\xff"}).submit(square, a).get(); }},
      {"gate", await_gate},
      {"exit", []() -> long { std::exit(0); }}};
  for (const std::string word : std::vector<const char*>{argv + 1, argv + argc}) {
    const std::size_t equals = word.find('=');
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): only tests write it.
    if (equals != std::string::npos) std::sscanf(word.c_str() + equals, "=%ld,%ld", &a, &b);
    std::printf("%ld\n", steps.at(word.substr(0, equals))());
    std::fflush(stdout);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
