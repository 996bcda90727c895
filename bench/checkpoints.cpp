// Durable tasks. Each workload starts clusters of its own, with a checkpoint in a new folder under TMPDIR.

#include <array>
#include <filesystem>
#include <numeric>
#include <thread>

#include "bench/tasks.hpp"
#include "bench/timing.hpp"
#include "bench/workloads.hpp"

namespace bench {
namespace {

class TemporaryCheckpoint {
 public:
  TemporaryCheckpoint() : folder_{std::filesystem::temp_directory_path() / "weft-bench-XXXXXX"} {
    if (::mkdtemp(folder_.data()) == nullptr) throw std::runtime_error{"cannot make " + folder_};
  }
  ~TemporaryCheckpoint() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  [[nodiscard]] weft::Client start_cluster() const {
    const std::array arguments{"weft_bench", "durable"};
    weft::Options options{.nworkers = slots, .nthreads = 1};
    options.checkpoint = file();
    return weft::init(arguments.size(), arguments.data(), options).with({.durable = true});
  }
  [[nodiscard]] std::string file() const { return folder_ + "/run.db"; }

 private:
  std::string folder_;
};

long checkpoint_field(const weft::Client& client, const char* name) {
  return nlohmann::json::parse(client.scheduler_info()).at("checkpoint").at(name).get<long>();
}

// Waits until the checkpoint has written every result. Returns false if it dropped any.
bool await_on_disk(const weft::Client& client, long results) {
  while (checkpoint_field(client, "unwritten") > 0 && checkpoint_field(client, "dropped") == 0)
    std::this_thread::sleep_for(std::chrono::milliseconds{2});
  return checkpoint_field(client, "results") == results;
}

bool increment_all(const weft::Client& client, long count) {
  std::vector<long> values(count);
  std::iota(values.begin(), values.end(), 0);
  const std::vector<long> answers = client.gather(client.map(inc, values));
  std::iota(values.begin(), values.end(), 1);
  return answers == values;
}

Result result_since(double start, long results, bool correct) {
  const double seconds = now() - start;
  return {results, seconds, static_cast<double>(results) / seconds, "results/s", correct};
}

// The time runs until the last result is committed.
Result durable(const Run& run) {
  const TemporaryCheckpoint checkpoint;
  const weft::Client client = checkpoint.start_cluster();
  const double start = now();
  const bool correct = increment_all(client, run.size) && await_on_disk(client, run.size);
  Result result = result_since(start, run.size, correct);
  result.extra["file_bytes"] = std::filesystem::file_size(checkpoint.file());
  return result;
}

Result durable_nested(const Run& run) {
  const TemporaryCheckpoint checkpoint;
  const weft::Client client = checkpoint.start_cluster();
  std::vector<long> inputs(run.size);
  std::iota(inputs.begin(), inputs.end(), 0);
  const long tasks = run.size * leaves * 2;
  const double start = now();
  const std::vector<long> sums = client.gather(client.map(wrapper, inputs));
  const long last = run.size * leaves;
  const bool correct = std::accumulate(sums.begin(), sums.end(), 0L) == last * (last - 1) / 2;
  return result_since(start, tasks, correct && await_on_disk(client, tasks));
}

// The time runs from before the second cluster starts and opens the file, until every result has been read back.
Result resume(const Run& run) {
  const TemporaryCheckpoint checkpoint;
  const bool filled = increment_all(checkpoint.start_cluster(), run.size);
  const double start = now();
  const weft::Client client = checkpoint.start_cluster();
  const double opened = now();
  const bool correct = increment_all(client, run.size);
  Result result = result_since(start, run.size, filled && correct && checkpoint_field(client, "reused") == run.size);
  result.extra["start_seconds"] = opened - start;
  return result;
}

const Registration registrations[]{
    Workload{"durable", 10'000, durable, false},
    Workload{"durable_nested", 10, durable_nested, false},
    Workload{"resume", 10'000, resume, false},
};

}  // namespace
}  // namespace bench
