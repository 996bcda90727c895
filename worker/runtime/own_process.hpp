#pragma once

#include "worker/runtime/process_hooks.hpp"

namespace weft::detail::worker {

/// The process of a worker that a supervisor has started.
class OwnProcess final : public ProcessHooks {
 public:
  explicit OwnProcess(supervisor::ControlBlock& block) : block_{block} {}

  [[nodiscard]] supervisor::ControlBlock& control_block() override { return block_; }
  [[nodiscard]] ThreadGroup thread_group() const override { return ThreadGroup::none; }
  void end_worker(supervisor::ControlBlock::Phase phase, const std::string& reason) override;
  [[noreturn]] void exit_at_gpu_error(const std::string& error) override;
  void enter_folder(const std::string& folder, const std::string& worker_name) override;
  [[nodiscard]] Outcome run_setup(const std::function<Outcome()>& setup) override { return setup(); }
  [[nodiscard]] std::uint64_t memory_used(std::uint64_t value_bytes) override;
  void attribute_usage(wire::Heartbeat& heartbeat) override;

 private:
  supervisor::ControlBlock& block_;
};

}  // namespace weft::detail::worker
