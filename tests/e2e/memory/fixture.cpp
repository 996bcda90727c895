#include "tests/e2e/memory/fixture.hpp"

#include <cstring>

namespace e2e {
namespace {

constexpr std::size_t stride = 509;

std::vector<std::filesystem::path> entries(const std::filesystem::path& folder) {
  std::error_code error;
  std::vector<std::filesystem::path> found;
  for (const auto& entry : std::filesystem::directory_iterator{folder, error}) found.push_back(entry.path());
  return found;
}

}  // namespace

std::uint64_t peak_bytes(pid_t pid) {
  const std::string status = read_file("/proc/" + std::to_string(pid) + "/status");
  const auto field = [&](const std::string& name) {
    return std::stoull(status.substr(status.find(name) + name.size()));
  };
  return (field("VmHWM:") - field("RssFile:")) * 1024;
}

std::string pattern(long seed, std::uint64_t size) {
  std::string bytes(size, static_cast<char>(seed));
  char* data = bytes.data();
  for (std::size_t at = 0; at + sizeof seed <= size; at += stride) {
    const long mark = seed + static_cast<long>(at);
    std::memcpy(data + at, &mark, sizeof mark);
  }
  return bytes;
}
WEFT_TASK(pattern);

long seed_of(const std::string& bytes) {
  long seed = 0;
  std::memcpy(&seed, bytes.data(), sizeof seed);
  return bytes == pattern(seed, bytes.size()) ? seed : -1;
}
WEFT_TASK(seed_of);

std::string counted_pattern(long seed, std::uint64_t size, const Tally& runs) {
  runs.add();
  return pattern(seed, size);
}
WEFT_TASK(counted_pattern);

Patterns make_patterns(const weft::Client& client, long count, std::uint64_t size) {
  Patterns patterns = client.map(pattern, numbers(count, 0), size);
  for (const auto& each : patterns) each.wait();
  return patterns;
}

bool are_intact(const weft::Client& client, const Patterns& patterns) {
  return client.gather(client.map(seed_of, patterns)) == numbers(static_cast<long>(patterns.size()), 0);
}

weft::Client Spilling::cluster(weft::Options options) {
  if (options.nworkers.text.empty()) options.nworkers = 1;
  if (options.nthreads.text.empty()) options.nthreads = 1;
  if (options.memory_limit.text.empty()) options.memory_limit = limit;
  options.local_directory = path("scratch");
  options.name = "w";
  weft::Client client = start(options);
  first_workers_ = client.workers();
  return client;
}

void Spilling::check_workers(const weft::Client& client, std::uint64_t most) const {
  for (const weft::WorkerInfo& worker : first_workers_) {
    REQUIRE(worker_pid(client, worker.name) == worker.pid);
    CHECK(peak_bytes(worker.pid) <= most);
  }
}

std::vector<std::filesystem::path> Spilling::spill_folders() const { return entries(path("scratch")); }

std::vector<std::filesystem::path> Spilling::spill_files() const {
  std::vector<std::filesystem::path> files;
  for (const std::filesystem::path& folder : spill_folders()) {
    for (const std::filesystem::path& file : entries(folder)) {
      if (file.extension() == ".spill") files.push_back(file);
    }
  }
  return files;
}

}  // namespace e2e
