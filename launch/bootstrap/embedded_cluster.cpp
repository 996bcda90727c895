#include "launch/bootstrap/embedded_cluster.hpp"

namespace weft::detail::launch {

ConnectOptions embedded_scheduler_destination(const ConnectionInfo& connection_info) {
  return {.connection_info = connection_info, .connect_timeout = std::chrono::seconds{10}, .silence_limit = forever};
}

void save_scheduler(EventLoop& loop, scheduler::Scheduler& scheduler, const scheduler::RunEnding& ending) {
  std::promise<void> saved;
  loop.post([&] { scheduler.save(ending, [&] { saved.set_value(); }); });
  saved.get_future().wait();
}

EmbeddedCluster::EmbeddedCluster(const scheduler::Scheduler::Settings& scheduler,
                                 supervisor::Supervisor::Settings workers)
    : scheduler_{scheduler_loop_, scheduler, [this] { scheduler_ended_.set_value(); }} {
  workers.destination = destination();
  const auto on_worker_lost = [this](const std::string& why) {
    if (starting_)
      scheduler_loop_.post([this, why] { scheduler_.shutdown({scheduler::RunEnding::Cause::failed, why}); });
  };
  const auto ended = [this, on_worker_lost](const std::string& failure) {
    if (!failure.empty()) on_worker_lost(failure);
    supervisor_ended_.set_value();
  };
  supervisor_.emplace(supervisor_loop_, std::move(workers), supervisor::Supervisor::Handlers{ended, on_worker_lost});
  try {
    scheduler_loop_.start_thread("weft-scheduler");
    supervisor_loop_.start_thread("weft-supervisor");
    watch_for_uncaught_exceptions();
    signal_hook_.emplace([this] { save(); });
  } catch (...) {
    // The threads that did start use members which are about to be destroyed.
    supervisor_loop_.stop();
    scheduler_loop_.stop();
    throw;
  }
}

EmbeddedCluster::~EmbeddedCluster() { stop(); }

ConnectOptions EmbeddedCluster::destination() const {
  return embedded_scheduler_destination(scheduler_.connection_info());
}

// Runs on a fatal signal. It does not shut the cluster down, or the program's other threads would fail first and hide
// the signal.
void EmbeddedCluster::save() {
  supervisor_->flush_output();
  save_scheduler(scheduler_loop_, scheduler_);
  supervisor_->flush_output();
}

void EmbeddedCluster::stop(const scheduler::RunEnding& ending) {
  if (stopped_.exchange(true)) return;
  scheduler_.await_checkpoint();
  scheduler_loop_.post([this, ending] { scheduler_.shutdown(ending); });
  const Time deadline = Clock::now() + std::chrono::seconds{3};
  supervisor_ended_.get_future().wait_until(deadline);
  scheduler_ended_.get_future().wait_until(deadline);
  signal_hook_.reset();
  supervisor_loop_.stop();
  scheduler_loop_.stop();
  supervisor_.reset();
  if (ending.exit_status_is_unknown) add_exit_status_later(scheduler_.report_file());
}

}  // namespace weft::detail::launch
