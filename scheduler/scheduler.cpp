#include "scheduler/scheduler.hpp"

#include <future>

#include "scheduler/server/server.hpp"

namespace weft::detail::scheduler {

Scheduler::Scheduler(EventLoop& loop, const Settings& settings, std::function<void()> ended)
    : loop_{loop},
      has_checkpoint_{!settings.checkpoint_file.empty()},
      server_{std::make_unique<Server>(loop, settings, std::move(ended))} {}

Scheduler::~Scheduler() = default;

const ConnectionInfo& Scheduler::connection_info() const { return server_->connection_info(); }

const std::string& Scheduler::report_file() const { return server_->report_file(); }

void Scheduler::shutdown(const RunEnding& ending) { server_->shutdown(ending); }

void Scheduler::save(const RunEnding& ending, std::function<void()> done) { server_->save(ending, std::move(done)); }

void Scheduler::await_checkpoint() {
  if (!has_checkpoint_) return;
  const auto saved = std::make_shared<std::promise<void>>();
  const std::future<void> done = saved->get_future();
  loop_.post([this, saved] { server_->after_saves([saved] { saved->set_value(); }); });
  done.wait();
}

void Scheduler::await_conclusion(const RunEnding& ending) {
  const auto concluded = std::make_shared<std::promise<void>>();
  const std::future<void> done = concluded->get_future();
  loop_.post([this, ending, concluded] { server_->conclude(ending, [concluded] { concluded->set_value(); }); });
  done.wait_for(std::chrono::seconds{3});  // The report's file system may hang.
}

WorkerDemand Scheduler::demand(std::size_t pool) { return server_->demand(pool); }

void Scheduler::set_autoscaler_status(AutoscalerStatus status) { server_->set_autoscaler_status(std::move(status)); }

void Scheduler::retire_job(const std::string& job) { server_->retire_job(job); }

void Scheduler::warn(const std::string& text) { server_->warn(text); }

}  // namespace weft::detail::scheduler
