#include "scheduler/status/snapshot.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>
#include <vector>

#include "common/protocol/codec.hpp"
#include "scheduler/dashboard/render/problems.hpp"

namespace weft::detail::scheduler {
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

Json describe_worker(const wire::WorkerSpec& spec, const wire::Hello& hello, const char* state) {
  const ResourceSet capacity = decode_needs(spec.capacity());
  Json resources = Json::object();
  for (const auto& [resource, amount] : capacity.resources)
    resources[resource] = static_cast<double>(amount) / ResourceSet::resource_unit;
  const auto& cpus = hello.worker().cpus();
  return {{"name", spec.name()},
          {"host", hello.host()},
          {"pid", hello.pid()},
          {"nthreads", capacity.cpus},
          {"cpus", std::vector<int>{cpus.begin(), cpus.end()}},
          {"memory_limit", capacity.memory},
          {"gpu", spec.has_gpu() ? describe_gpu(spec.gpu()) : Json{}},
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

Json describe_failures(const SchedulerCore& core, const dashboard::History& history) {
  Json list = Json::array();
  for (const auto& entry : core.failures().entries()) {
    Json parents = Json::array();
    Json parent_calls = Json::array();
    for (const FailureLog::Call& parent : entry.parents) {
      parents.push_back(parent.function);
      parent_calls.push_back(parent.text);
    }
    list.push_back({{"at", history.seconds_at(entry.at)},
                    {"function", entry.call.function},
                    {"call", entry.call.text},
                    {"worker", entry.worker},
                    {"message", entry.message},
                    {"parents", std::move(parents)},
                    {"parent_calls", std::move(parent_calls)},
                    {"repeats", entry.repeats},
                    {"workers", entry.workers.size()}});
  }
  return list;
}

/// What the scheduler's thread copies about a worker, for another thread to turn into JSON.
struct WorkerRow {
  const char* state;
  std::shared_ptr<const wire::Hello> hello;
  const wire::WorkerSpec* spec;  ///< Points into `hello`.
  /// Null for a worker on standby, which has no process yet. The fields below are then unused.
  std::shared_ptr<const wire::Heartbeat> heartbeat{};
  WorkerLoad load{};
  std::uint64_t stored_bytes = 0;
  std::uint64_t finished = 0;
  double cores = 0;
  std::int64_t time_left_ns = 0;
  std::optional<double> slowdown{};
  std::optional<Duration> silence{};
  WorkerHistory::Totals earlier{};
  std::uint32_t actors = 0;

  [[nodiscard]] Json describe() const;
};

Json WorkerRow::describe() const {
  Json worker = describe_worker(*spec, *hello, state);
  if (!heartbeat) return worker;
  worker["address"] = hello->worker().data_address();
  worker["memory"] = heartbeat->resident_bytes();
  worker["stored_bytes"] = stored_bytes;
  worker["spilled_bytes"] = heartbeat->spilled_bytes();
  worker["transport"] = describe_transport(heartbeat->transport());
  worker["running"] = load.running;
  worker["seceded"] = load.seceded;
  worker["actors"] = actors;
  worker["cpu_percent"] = std::lround(100 * cores);
  worker["finished"] = earlier.finished + finished;
  worker["restarts"] = earlier.restarts;
  worker["silent_for"] = silence ? Json(to_seconds(*silence)) : Json{};
  worker["slowdown"] = slowdown ? Json(*slowdown) : Json{};
  if (worker["gpu"].is_object()) {
    worker["gpu"].update(
        {{"utilization", heartbeat->known_use_case() != wire::Heartbeat::KNOWN_USE_NOT_SET
                             ? Json(heartbeat->gpu_utilization())
                             : Json{}},
         {"memory_used", heartbeat->gpu_memory_used()},
         {"memory_total", heartbeat->gpu_memory_total()},
         {"array_kernels", heartbeat->has_array_kernels() ? describe_kernels(heartbeat->array_kernels()) : Json{}}});
  }
  worker["time_left"] = time_left_ns != 0 ? Json(to_seconds(std::chrono::nanoseconds{time_left_ns})) : Json{};
  return worker;
}

std::vector<WorkerRow> list_workers(const SchedulerCore& core, const ClusterCore& cluster,
                                    const WorkerHistory& history) {
  const Membership& membership = cluster.membership();
  std::vector<WorkerRow> rows;
  rows.reserve(core.workers().size());
  for (const auto& [name, worker] : core.workers()) {
    if (worker->suspended) continue;
    const Member& member = *membership.find_peer(worker->id);
    const Member* supervisor = membership.supervisor_of(member);
    rows.push_back({worker->draining ? "draining" : "serving", member.hello, &member.spec(), member.heartbeat,
                    worker->load, worker->stored_bytes, worker->tasks_finished, member.cpu_usage.cores,
                    supervisor != nullptr ? supervisor->heartbeat->time_left_ns() : 0});
    rows.back().slowdown = core.slowdown(worker->id);
    rows.back().silence = membership.unusual_silence_of(member);
    rows.back().actors = worker->actor_count;
    rows.back().earlier = history.totals_of(name);
  }
  if (cluster.programs().client_count() > 0) return rows;
  // A supervisor that follows clients starts its workers only once there is a program, so its specs are listed instead.
  for (const auto& [key, supervisor] : membership.supervisors()) {
    if (supervisor->retiring || !supervisor->follows_client()) continue;
    for (const wire::WorkerSpec& spec : supervisor->specs()) {
      if (cluster.specs().is_vacant(spec.name())) rows.push_back({"standby", supervisor->hello, &spec});
    }
  }
  return rows;
}

Json describe_losses(const StatusRecorder& recorder) {
  Json list = Json::array();
  for (const StatusRecorder::Loss& loss : recorder.losses())
    list.push_back({{"at", recorder.history().seconds_at(loss.at)}, {"text", loss.text}});
  return list;
}

Json describe_quarantines(const QuarantineTable& quarantines) {
  Json list = Json::array();
  for (const auto& [key, record] : quarantines.entries()) {
    Json& gpu = list.emplace_back(describe_gpu(record.latest.gpu()));
    gpu.update({{"host", key.first}, {"reason", record.latest.reason()}, {"report", record.latest.report()}});
  }
  return list;
}

void add_jobs(Json& status, const BatchJobs& jobs) {
  const std::string failures = jobs.describe_failures();
  std::string notes = jobs.describe_obstacles();
  for (const AutoscalerStatus& autoscaler : jobs.statuses())
    notes += (notes.empty() || autoscaler.surplus.empty() ? "" : " ") + autoscaler.surplus;
  status["jobs"] = Json::array();
  status["jobs_note"] = failures + (failures.empty() || notes.empty() ? "" : "; ") + notes;
  status["job_worker_gpus"] = jobs.has_autoscaler() ? Json(jobs.best_worker().gpus) : Json{};
  status["pools"] = Json::array();
  for (const AutoscalerStatus& autoscaler : jobs.statuses()) {
    const JobPool& pool = jobs.pools()[autoscaler.index];
    status["pools"].push_back({{"name", pool.name},
                               {"kind", jobs.pools().kind_name(autoscaler.index)},
                               {"job", pool.describe_job()},
                               {"min_jobs", autoscaler.min_jobs},
                               {"max_jobs", pool.max_jobs},
                               {"wanted_jobs", autoscaler.target},
                               {"jobs", autoscaler.jobs.size()}});
    for (const AutoscalerStatus::Job& job : autoscaler.jobs)
      status["jobs"].push_back({{"id", job.id}, {"state", job.state}, {"reason", job.reason}, {"pool", pool.name}});
  }
}

}  // namespace

dashboard::Snapshot take_snapshot(const StatusSources& sources, Json checkpoint, Time now) {
  const auto& [core, cluster, recorder, tasks, connection_info, links] = sources;
  const auto counts = core.counts();
  Json status{{"address", connection_info.url()},
              {"dashboard", connection_info.dashboard},
              {"dashboard_link", links.dashboard_link},
              {"ssh_command", links.ssh_command},
              {"started", recorder.history().started_unix},
              {"ending", Json{}},
              {"uptime", recorder.history().seconds_at(now)},
              {"clients", cluster.programs().client_count()},
              {"longest_pause", to_seconds(recorder.longest_step())},
              {"workers", Json::array()},
              {"tasks",
               {{"waiting", counts.waiting},
                {"running", counts.running},
                {"seceded", counts.seceded},
                {"finished", counts.finished},
                {"failed", counts.failed},
                {"cancelled", counts.cancelled},
                {"held", counts.held}}},
              {"problems", Json::array()},
              {"waiting", describe_waiting(core.explain())},
              {"failures", describe_failures(core, recorder.history())},
              {"failures_dropped", core.failures().dropped()},
              {"losses", describe_losses(recorder)},
              {"quarantined_gpus", describe_quarantines(cluster.quarantines())}};
  status["checkpoint"] = std::move(checkpoint);
  tasks.describe(status, now);
  add_jobs(status, cluster.jobs());
  recorder.workers().describe(status);
  return [status = std::move(status), rows = list_workers(core, cluster, recorder.workers())]() mutable {
    std::ranges::sort(rows, [](const WorkerRow& a, const WorkerRow& b) { return a.spec->name() < b.spec->name(); });
    Json& workers = status["workers"];
    for (const WorkerRow& row : rows) workers.push_back(row.describe());
    status["problems"] = dashboard::find_problems(status);
    return std::move(status);
  };
}

}  // namespace weft::detail::scheduler
