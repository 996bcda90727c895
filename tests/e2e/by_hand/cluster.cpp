#include "tests/e2e/by_hand/cluster.hpp"

#include <filesystem>

#include <nlohmann/json.hpp>

#include "tests/e2e/support/program.hpp"

namespace e2e {

std::string this_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

Words weft_command(const Words& arguments) { return Words{WEFT_COMMAND} + arguments; }

Words worker_command(const std::string& scheduler_file, const std::string& name) {
  return weft_command({"worker", "--scheduler-file", scheduler_file, "--program", this_program(), "--name", name}) +
         Words{"--nworkers", "1", "--nthreads", "1"};
}

Cluster::Cluster(const Sandbox& sandbox, const Words& flags, const std::string& host)
    : file_{sandbox.path("scheduler.json")},
      scheduler_{weft_command({"scheduler", "--scheduler-file", file_, "--host", host, "--port", "0"}) + flags} {
  wait_until("the scheduler has written its file", [&] {
    if (nlohmann::json::accept(read_file(file_))) return true;
    if (!scheduler_.running()) throw std::runtime_error{"the scheduler has ended: " + scheduler_.errors()};
    return false;
  });
}

Process& Cluster::add_worker(const std::string& name, const Words& flags) {
  Process& supervisor = workers_.emplace_back(worker_command(file_, name) + flags);
  wait_until("worker " + name + " has joined", [&] {
    if (!supervisor.running()) throw std::runtime_error{"the worker has ended: " + supervisor.errors()};
    const auto status = nlohmann::json::parse(run_tool(weft_command({"status", "--scheduler-file", file_, "--json"})));
    const auto& workers = status.at("workers");
    return std::any_of(workers.begin(), workers.end(), [&](const auto& worker) { return worker.at("name") == name; });
  });
  return supervisor;
}

weft::Client Cluster::connect() const { return start({.scheduler_file = file_}); }

std::string Cluster::field(const std::string& key) const {
  return nlohmann::json::parse(read_file(file_)).at(key).get<std::string>();
}

std::string Cluster::altered_file(const std::string& key, const std::string& value) const {
  nlohmann::json fields = nlohmann::json::parse(read_file(file_));
  fields.at(key) = value;
  std::string path = file_ + "." + key;
  write_file(path, fields.dump());
  std::filesystem::permissions(path, std::filesystem::status(file_).permissions());
  return path;
}

std::string Cluster::redirected_file(int port) const {
  const std::string address = field("address");
  return altered_file("address", address.substr(0, address.find(':')) + "://127.0.0.1:" + std::to_string(port));
}

}  // namespace e2e
