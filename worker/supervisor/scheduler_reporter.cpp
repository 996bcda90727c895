#include "worker/supervisor/scheduler_reporter.hpp"

#include <wire.pb.h>

#include "common/protocol/flush_request.hpp"

namespace weft::detail::supervisor {
namespace {

void encode_gpu(const gpu::GpuInfo& info, wire::Gpu& out) {
  out.set_uuid(info.uuid);
  out.set_pci_bus_id(info.pci_bus_id);
  out.set_name(info.name);
}

}  // namespace

void encode_worker_spec(const WorkerPlan& spec, wire::WorkerSpec& out) {
  out.set_name(spec.name);
  encode_needs(spec.capacity, *out.mutable_capacity());
  if (spec.gpu) encode_gpu(*spec.gpu, *out.mutable_gpu());
}

bool SchedulerReporter::is_idle() const { return is_connected() && link_->connection()->backlog() == 0; }

void SchedulerReporter::report_exit(const std::string& worker, pid_t pid, const WorkerExit& exit) {
  wire::Envelope envelope;
  wire::WorkerExit& message = *envelope.mutable_worker_exit();
  message.set_name(worker);
  message.set_pid(static_cast<std::uint32_t>(pid));
  message.set_cause(number(exit.cause));
  message.set_how(exit.how);
  message.set_backtrace(exit.backtrace);
  for (const WorkerExit::Suspect& suspect : exit.suspects) {
    wire::Suspect& row = *message.add_suspects();
    row.set_path(number(suspect.path));
    row.set_position(number(suspect.position));
  }
  send(envelope);
}

void SchedulerReporter::report_given_up(const std::string& worker, const std::string& reason) {
  wire::Envelope envelope;
  wire::WorkerExit& message = *envelope.mutable_worker_exit();
  message.set_name(worker);
  message.set_how(reason);
  message.set_no_restart(true);
  send(envelope);
}

void SchedulerReporter::report_quarantine(const gpu::Quarantine& quarantine) {
  wire::Envelope envelope;
  wire::Quarantine& message = *envelope.mutable_quarantine();
  encode_gpu(quarantine.gpu, *message.mutable_gpu());
  message.set_reason(quarantine.reason);
  message.set_report(quarantine.report());
  send(envelope);
}

void SchedulerReporter::report_output(const std::string& worker, const OutputTail& tail) {
  const Time now = Clock::now();
  wire::Envelope envelope;
  wire::Output& output = *envelope.mutable_output();
  output.set_worker(worker);
  output.set_skipped_bytes(tail.skipped_bytes());
  for (const OutputTail::Piece& piece : tail.pieces()) {
    wire::Output::Piece& row = *output.add_pieces();
    row.set_text(piece.text);
    row.set_task(piece.task);
    row.set_age_ns(std::chrono::nanoseconds{now - piece.at}.count());
  }
  send(envelope);
}

void SchedulerReporter::report_flushed() { send(flush_reply()); }

void SchedulerReporter::request_drain() {
  wire::Envelope envelope;
  envelope.set_retire(true);
  send(envelope);
}

void SchedulerReporter::send(const wire::Envelope& envelope) {
  if (is_connected()) link_->send(envelope);
}

}  // namespace weft::detail::supervisor
