// A user's program whose arguments are its steps, such as `wait=2 touch=ready await=gate tree=1,8,50 return=3`.
// With `cluster` first, it starts a SlurmCluster instead of calling init. An error is printed, and gives status 1.

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <mutex>
#include <numeric>
#include <optional>
#include <set>
#include <sstream>
#include <thread>

#include <weft/slurm.hpp>
#include <weft/weft.hpp>

namespace {

using namespace std::chrono_literals;

constexpr long large = 100'000;  // A result with this many numbers stays on its worker.

void note(const std::string& file) { std::ofstream{file, std::ios::app} << "x\n"; }

void await(const std::string& file) {
  while (!std::filesystem::exists(file)) std::this_thread::sleep_for(20ms);
}

int generation() { return REVISION; }
WEFT_TASK(generation);

int hold(const std::string& gate) {
  note("held");
  await(gate);
  return weft::this_task::attempt();
}
WEFT_TASK(hold);

int nap(long milliseconds) {
  note("naps");
  std::this_thread::sleep_for(std::chrono::milliseconds{milliseconds});
  return weft::this_task::attempt();
}
WEFT_TASK(nap);

std::vector<long> numbers() {
  note("made");
  std::vector<long> values(large);
  std::iota(values.begin(), values.end(), 1);
  return values;
}
WEFT_TASK(numbers);

weft::Buffer<char> mebibyte() {
  weft::Buffer<char> bytes(std::size_t{1} << 20);
  std::fill_n(bytes.data(), bytes.size(), 'x');
  return bytes;
}
WEFT_TASK(mebibyte);

int parent_with_child(std::uint64_t bytes_each) {
  return weft::get_client().with({.memory = bytes_each}).submit(generation).get();
}
WEFT_TASK(parent_with_child);

struct Subtree {
  long sum = 0;
  std::set<std::string> workers{};  // The workers that ran the subtree's leaves.

  template <class Archive>
  void serialize(Archive& archive) {
    archive(sum, workers);
  }
};

Subtree node(long lo, long hi, long leaf_milliseconds) {
  if (hi - lo == 1) {
    nap(leaf_milliseconds);
    return {lo, {weft::this_task::worker_name()}};
  }
  const weft::Client client = weft::get_client();
  weft::secede();
  const long mid = (lo + hi) / 2;
  std::vector<Subtree> parts =
      client.gather({client.submit(node, lo, mid, leaf_milliseconds), client.submit(node, mid, hi, leaf_milliseconds)});
  weft::rejoin();
  parts[0].workers.merge(parts[1].workers);
  return {parts[0].sum + parts[1].sum, parts[0].workers};
}
WEFT_TASK(node);

struct Counter {
  long total = 0;

  long add() { return ++total; }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(total);
  }
};
WEFT_TASK(Counter::add);

/// It is no weft value, so its actor cannot move.
class FixedCounter {
 public:
  long add() {
    const std::lock_guard lock{mutex_};
    return ++total_;
  }

 private:
  std::mutex mutex_;
  long total_ = 0;
};
WEFT_TASK(FixedCounter::add);

/// One argument of the program: NAME or NAME=VALUE,VALUE...
struct Step {
  std::string name;
  std::vector<std::string> values{};

  explicit Step(const std::string& word) : name{word.substr(0, word.find('='))} {
    std::istringstream rest{word.substr(std::min(word.size(), name.size() + 1))};
    for (std::string value; std::getline(rest, value, ',');) values.push_back(value);
  }
  [[nodiscard]] int number(std::size_t index = 0) const { return std::stoi(values.at(index)); }
};

void walk_trees(const weft::Client& client, long trees, long leaves, long leaf_milliseconds) {
  std::vector<weft::Future<Subtree>> roots;
  roots.reserve(trees);
  for (long i = 0; i < trees; ++i)
    roots.push_back(client.submit(node, i * leaves, (i + 1) * leaves, leaf_milliseconds));
  long sum = 0;
  for (const Subtree& tree : client.gather(roots)) {
    sum += tree.sum;
    std::cout << "a tree took " << tree.workers.size() << " workers\n";
  }
  std::cout << "sum " << sum << '\n';
}

template <class Task, class Argument>
void report_attempts(const weft::Client& client, int count, Task task, const Argument& argument) {
  const std::vector<int> attempts = client.gather(client.map(task, std::vector<Argument>(count, argument)));
  std::cout << count << " done, last attempt " << std::ranges::max(attempts) << '\n';
}

/// The program's cluster and client, and the futures that it holds between steps.
class Session {
 public:
  Session(int argc, char** argv)
      : cluster_{argc > 1 && std::string{argv[1]} == "cluster"
                     ? std::optional<weft::SlurmCluster>{std::in_place, argc, argv}
                     : std::nullopt},
        client_{cluster_ ? cluster_->client() : weft::init(argc, argv)} {}

  void take(const Step& step) {
    const std::string& name = step.name;
    if (name == "touch") return note(step.values.at(0));
    if (name == "await") return await(step.values.at(0));
    if (name == "exit") std::exit(step.number());
    if (name == "abort") std::abort();
    if (name == "wait") return client_.wait_for_workers(step.number(), 60s);
    if (name == "hold") return report_attempts(client_, step.number(), hold, step.values.at(1));
    if (name == "nap") return report_attempts(client_, step.number(), nap, long{step.number(1)});
    if (name == "tree") return walk_trees(client_, step.number(0), step.number(1), step.number(2));
    if (name == "keep") return kept_.emplace_back(client_.submit(numbers)).wait();
    if (name == "fill") return fill(step.number());
    if (name == "free") return filling_.clear();
    if (name == "count") return count(counter_, step.number());
    if (name == "count_fixed") return count(fixed_counter_, step.number());
    if (name == "scale" && cluster_) return cluster_->scale(step.number());
    if (name == "adapt" && cluster_) return cluster_->adapt(step.number(0), step.number(1));
    if (name == "pool" && cluster_) {
      cluster_->add_pool({.queue = step.values.at(0), .memory = step.values.at(1)});
    } else if (name == "cluster" && cluster_) {
      std::ofstream{"job-script"} << cluster_->job_script();
    } else if (name == "need") {
      client_ = client_.with({.resources = {{step.values.at(0), 1}}});
    } else if (name == "memory") {
      client_ = client_.with({.memory = static_cast<std::uint64_t>(step.number()) << 30});
    } else if (name == "nest") {
      (void)client_.submit(parent_with_child, client_.options().memory.value()).get();
    } else if (name == "gang") {
      (void)client_.gather(client_.gang(nap, std::vector<long>(step.number())));
    } else if (name == "revision") {
      const int theirs = client_.submit(generation).get();
      std::cout << "client " << REVISION << ", task " << theirs << '\n';
    } else if (name == "workers") {
      for (const weft::WorkerInfo& worker : client_.workers())
        std::cout << worker.name << " on " << worker.host << " with " << worker.nthreads << '\n';
    } else if (name == "fetch") {
      for (const std::vector<long>& values : client_.gather(kept_))
        std::cout << "kept " << std::accumulate(values.begin(), values.end(), 0L) << '\n';
    } else {
      throw std::invalid_argument{"no such step: " + name};
    }
  }

 private:
  void fill(int mebibytes) {
    for (int i = 0; i < mebibytes; ++i) filling_.emplace_back(client_.submit(mebibyte)).wait();
  }

  template <class T>
  void count(weft::Actor<T>& actor, int calls) {
    if (!actor.valid()) actor = client_.actor<T>();
    for (int i = 1; i < calls; ++i) (void)actor.call(&T::add);
    const long total = actor.call(&T::add).get();
    std::cout << "counted " << total << '\n';
  }

  std::optional<weft::SlurmCluster> cluster_;
  weft::Client client_;
  std::vector<weft::Future<std::vector<long>>> kept_;
  std::vector<weft::Future<weft::Buffer<char>>> filling_;
  weft::Actor<Counter> counter_;
  weft::Actor<FixedCounter> fixed_counter_;
};

}  // namespace

int main(int argc, char** argv) {
  try {
    Session session{argc, argv};
    for (int i = 1; i < argc; ++i) {
      const Step step{argv[i]};
      if (step.name == "return") return step.number();
      session.take(step);
      std::cout.flush();
    }
  } catch (const std::exception& error) {
    std::cout << "error: " << error.what() << '\n';
    return 1;
  }
}
