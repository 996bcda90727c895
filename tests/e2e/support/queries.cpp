#include "tests/e2e/support/queries.hpp"

#include <unistd.h>

#include <array>
#include <cctype>

#include <nlohmann/json.hpp>

#include "bench/process_tree.hpp"
#include "tests/e2e/support/tasks.hpp"

namespace e2e {

long task_count(const weft::Client& client, const std::string& state) {
  return nlohmann::json::parse(client.scheduler_info()).at("tasks").at(state).get<long>();
}

void await_task_count(const weft::Client& client, const std::string& state, long count) {
  try {
    wait_until(std::to_string(count) + " tasks are " + state, [&] { return task_count(client, state) == count; });
  } catch (const std::runtime_error& error) {
    throw std::runtime_error{std::string{error.what()} + "; the status is " + client.scheduler_info()};
  }
}

std::vector<std::string> worker_names(const weft::Client& client) {
  std::vector<std::string> names;
  for (const weft::WorkerInfo& worker : client.workers()) names.push_back(worker.name);
  return names;
}

pid_t worker_pid(const weft::Client& client, const std::string& name) {
  for (const weft::WorkerInfo& worker : client.workers()) {
    if (worker.name == name) return worker.pid;
  }
  return 0;
}

weft::Client on(const weft::Client& client, const std::string& worker) { return client.with({.workers = {worker}}); }

void reach_every_worker(const weft::Client& client) { client.run(where); }

std::uint64_t resident_bytes(pid_t pid) { return bench::process_state(pid).value().resident_bytes; }

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  const std::string full{name.data()};
  return full.substr(0, full.find('.'));
}

std::string lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

}  // namespace e2e
