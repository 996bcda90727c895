#include "worker/runtime/own_process.hpp"

#include <unistd.h>
#include <wire.pb.h>

#include <cerrno>

#include "common/base/log.hpp"
#include "common/memory/pages.hpp"
#include "common/os/limits.hpp"
#include "worker/runtime/process_exit.hpp"

namespace weft::detail::worker {

void OwnProcess::end_worker(supervisor::ControlBlock::Phase phase, const std::string& reason) {
  exit_worker(block_, phase, reason);
}

// The supervisor checks the GPU, and charges the exit to tasks only if the GPU is healthy.
void OwnProcess::exit_at_gpu_error(const std::string& error) {
  block_.gpu_error.append(error);
  exit_worker(block_, block_.phase, {});
}

void OwnProcess::enter_folder(const std::string& folder, const std::string& worker_name) {
  if (::chdir(folder.c_str()) == 0) return;
  log::warning(
      "worker {} cannot enter the client's folder {}: {}. Relative paths in tasks will not find its files; run the "
      "client in a folder that every node sees.",
      worker_name, folder, error_text(errno));
}

std::uint64_t OwnProcess::memory_used(std::uint64_t) { return resident_bytes(::getpid()) + block_.command_bytes; }

void OwnProcess::attribute_usage(wire::Heartbeat& heartbeat) {
  heartbeat.set_resident_bytes(heartbeat.resident_bytes() + block_.command_bytes);
}

}  // namespace weft::detail::worker
