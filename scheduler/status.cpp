// The part of Server that describes the cluster. docs/settings.md lists the fields.

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "scheduler/dashboard/problems.hpp"
#include "scheduler/server.hpp"

namespace weft::detail {
namespace {

using dashboard::Json;

Json describe_gpu(const wire::Gpu& gpu) {
  return {{"uuid", gpu.uuid()}, {"pci_bus_id", gpu.pci_bus_id()}, {"name", gpu.name()}};
}

Json describe_kernels(const wire::ArrayKernels& kernels) {
  const char* const mode = kernels.compiler().empty()   ? "interpreted"
                           : kernels.interpreted() == 0 ? "compiled"
                                                        : "mixed";
  return {{"mode", mode},
          {"compiler", kernels.compiler()},
          {"problem", kernels.problem()},
          {"compiled", kernels.compiled()},
          {"from_disk", kernels.from_disk()},
          {"interpreted", kernels.interpreted()}};
}

Json describe_transport(const wire::Transport& transport) {
  return {{"name", transport.name()},
          {"device", transport.device()},
          {"note", transport.note()},
          {"fallbacks", transport.fallbacks()},
          {"bytes_sent", transport.bytes_sent()},
          {"bytes_received", transport.bytes_received()}};
}

Json describe_worker(const wire::WorkerSpec& seat, const wire::Hello& hello, const char* state) {
  const ResourceSet capacity = decode_needs(seat.capacity());
  Json resources = Json::object();
  for (const auto& [resource, amount] : capacity.resources)
    resources[resource] = static_cast<double>(amount) / ResourceSet::resource_unit;
  const auto& cpus = hello.worker().cpus();
  return {{"name", seat.name()},
          {"host", hello.host()},
          {"pid", hello.pid()},
          {"nthreads", capacity.cpus},
          {"cpus", std::vector<int>{cpus.begin(), cpus.end()}},
          {"memory_limit", capacity.memory},
          {"gpu", seat.has_gpu() ? describe_gpu(seat.gpu()) : Json{}},
          {"resources", std::move(resources)},
          {"state", state},
          {"job", hello.has_worker() ? hello.worker().job() : hello.supervisor().job()}};
}

Json describe_waiting(const std::vector<WaitGroup>& groups) {
  Json list = Json::array();
  for (const WaitGroup& group : groups) {
    Json workers = Json::array();
    for (const WaitGroup::Workers& kind : group.workers)
      workers.push_back(
          {{"count", kind.count}, {"example", kind.example}, {"has", kind.has}, {"verdict", kind.verdict}});
    list.push_back({{"count", group.count},
                    {"reason", group.reason},
                    {"function", group.function},
                    {"needs", group.needs},
                    {"workers", std::move(workers)},
                    {"advice", group.advice},
                    {"stuck", group.stuck},
                    {"worker_expected", group.worker_expected}});
  }
  return list;
}

Json describe_failures(const FailureBook& book, const dashboard::History& history) {
  Json list = Json::array();
  for (const FailureBook::Entry& entry : book.entries()) {
    list.push_back({{"at", history.seconds_at(entry.at)},
                    {"function", entry.function},
                    {"worker", entry.worker},
                    {"message", entry.message},
                    {"parents", entry.parents},
                    {"repeats", entry.repeats},
                    {"workers", entry.workers.size()}});
  }
  return list;
}

dashboard::Pace::Counts counts_of(const FunctionRecord& function) {
  return {function.finished + function.failed, function.pending, function.roots_ended, function.roots_pending};
}

}  // namespace

/// What the loop notes of a worker. It is put into words on another thread.
struct Server::WorkerRow {
  const char* state;
  std::shared_ptr<const wire::Hello> hello;
  const wire::WorkerSpec* seat;                     ///< In `hello`.
  std::shared_ptr<const wire::Heartbeat> vitals{};  ///< Null, like all that follows, for a seat on standby.
  WorkerLoad load{};
  std::uint64_t stored_bytes = 0;
  std::uint64_t finished = 0;
  double cores = 0;
  std::int64_t time_left_ns = 0;

  [[nodiscard]] Json describe() const;
};

Json Server::WorkerRow::describe() const {
  Json worker = describe_worker(*seat, *hello, state);
  if (!vitals) return worker;
  worker["address"] = hello->worker().data_address();
  worker["memory"] = vitals->resident_bytes();
  worker["stored_bytes"] = stored_bytes;
  worker["spilled_bytes"] = vitals->spilled_bytes();
  worker["transport"] = describe_transport(vitals->transport());
  worker["running"] = load.running;
  worker["seceded"] = load.seceded;
  worker["cpu_percent"] = std::lround(100 * cores);
  worker["finished"] = finished;
  if (worker["gpu"].is_object()) {
    worker["gpu"].update(
        {{"utilization",
          vitals->known_use_case() != wire::Heartbeat::KNOWN_USE_NOT_SET ? Json(vitals->gpu_utilization()) : Json{}},
         {"memory_used", vitals->gpu_memory_used()},
         {"memory_total", vitals->gpu_memory_total()},
         {"array_kernels", vitals->has_array_kernels() ? describe_kernels(vitals->array_kernels()) : Json{}}});
  }
  worker["time_left"] = time_left_ns != 0 ? Json(to_seconds(std::chrono::nanoseconds{time_left_ns})) : Json{};
  return worker;
}

void Server::measure_paces(Time now) {
  for (const auto& [id, function] : core_.functions()) {
    const auto [pace, is_new] = paces_.try_emplace(id);
    if (is_new) pace->second.observe(now - tick_interval_, {});
    pace->second.observe(now, counts_of(function));
  }
}

Json Server::describe_functions() const {
  const Time now = Clock::now();
  Json list = Json::array();
  for (const auto& [id, function] : core_.functions()) {
    if (id == FunctionId::scatter) continue;
    const dashboard::Pace::Counts counts = counts_of(function);
    const auto pace = paces_.find(id);
    const std::optional<double> time_left = pace != paces_.end() ? pace->second.time_left(now, counts) : std::nullopt;
    list.push_back({{"name", function.name},
                    {"pending", function.pending},
                    {"finished", function.finished},
                    {"failed", function.failed},
                    {"progress", counts.progress()},
                    {"rate", pace != paces_.end() ? pace->second.rate(now, counts) : 0},
                    {"time_left", time_left ? Json(*time_left) : Json{}}});
  }
  return list;
}

std::vector<Server::WorkerRow> Server::list_workers() const {
  std::vector<WorkerRow> rows;
  rows.reserve(core_.workers().size());
  for (const auto& [name, peer] : core_.workers()) {
    if (peer->suspended) continue;
    const Member& member = *by_peer_.at(peer->id);
    const auto supervisor = supervisors_.find(member.hello->worker().supervisor());
    rows.push_back({peer->draining ? "draining" : "serving", member.hello, &member.hello->worker().seat(),
                    member.vitals, peer->load, peer->stored_bytes, peer->tasks_finished, member.cpu_use.cores,
                    supervisor != supervisors_.end() ? supervisor->second->vitals->time_left_ns() : 0});
  }
  if (!clients_.empty()) return rows;
  // A supervisor that has no program yet stands in for its workers.
  for (const auto& [key, supervisor] : supervisors_) {
    if (supervisor->retiring || !supervisor->hello->supervisor().follows_client()) continue;
    for (const wire::WorkerSpec& seat : supervisor->hello->supervisor().seats()) {
      if (vacant_seats_.contains(seat.name())) rows.push_back({"standby", supervisor->hello, &seat});
    }
  }
  return rows;
}

dashboard::Snapshot Server::snapshot() {
  const Step step{longest_step_};
  const TaskCounts counts = core_.counts();
  Json status{{"address", contact_.url()},
              {"dashboard", contact_.dashboard},
              {"dashboard_link", dashboard_ ? dashboard_->link() : ""},
              {"ssh_command", dashboard_ ? dashboard_->ssh_command() : ""},
              {"uptime", history_.seconds_at(Clock::now())},
              {"clients", clients_.size()},
              {"longest_pause", to_seconds(longest_step_)},
              {"workers", Json::array()},
              {"tasks",
               {{"waiting", counts.waiting},
                {"running", counts.running},
                {"seceded", counts.seceded},
                {"finished", counts.finished},
                {"failed", counts.failed},
                {"held", counts.held}}},
              {"problems", Json::array()},
              {"functions", describe_functions()},
              {"waiting", describe_waiting(core_.explain())},
              {"failures", describe_failures(core_.failures(), history_)},
              {"losses", Json::array()},
              {"quarantined_gpus", Json::array()}};
  for (const Loss& loss : losses_)
    status["losses"].push_back({{"at", history_.seconds_at(loss.at)}, {"text", loss.story}});
  for (const auto& [key, record] : quarantines_) {
    Json& gpu = status["quarantined_gpus"].emplace_back(describe_gpu(record.last.gpu()));
    gpu.update({{"host", key.first}, {"reason", record.last.reason()}, {"report", record.last.report()}});
  }
  status["checkpoint"] = describe_checkpoint();
  status["jobs"] = Json::array();
  status["jobs_note"] = !supply_ ? "" : supply_->failure.empty() ? supply_->obstacle : supply_->failure;
  status["job_worker_gpus"] = supply_ ? Json(supply_->worker.gpus) : Json{};
  for (const Supply::Job& job : supply_ ? supply_->jobs : std::vector<Supply::Job>{}) {
    status["jobs"].push_back({{"id", job.id}, {"state", job.state}, {"reason", job.reason}});
  }
  return [status = std::move(status), rows = list_workers()]() mutable {
    std::ranges::sort(rows, [](const WorkerRow& a, const WorkerRow& b) { return a.seat->name() < b.seat->name(); });
    Json& workers = status["workers"];
    for (const WorkerRow& row : rows) workers.push_back(row.describe());
    status["problems"] = dashboard::find_problems(status);
    return std::move(status);
  };
}

}  // namespace weft::detail
