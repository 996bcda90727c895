#include "bench/scale/scheduler_process.hpp"

#include <unistd.h>
#include <wire.pb.h>

#include <csignal>
#include <thread>

#include <weft/error.hpp>

#include "bench/process_tree.hpp"
#include "bench/timing.hpp"
#include "common/os/process.hpp"

namespace bench {

using namespace weft;
using namespace weft::detail;
using namespace std::chrono_literals;

SchedulerProcess::SchedulerProcess() {
  std::string pattern = std::filesystem::temp_directory_path() / "weft-scale-XXXXXX";
  if (::mkdtemp(pattern.data()) == nullptr) throw weft::Error{"cannot make the folder " + pattern};
  folder_ = pattern;
  const std::string file = folder_ / "scheduler.json";
  Command command{WEFT_COMMAND,
                  {"weft", "scheduler", "--host", "127.0.0.1", "--dashboard-address", ":0", "--scheduler-file", file}};
  command.environment.try_emplace("WEFT_LOG_LEVEL", "error");
  pid_ = spawn(command);
  while (!std::filesystem::exists(file) && process_state(pid_)) std::this_thread::sleep_for(1ms);
  connection_info_ = read_scheduler_file(file);

  const auto answered = [this](const Frame&) {
    if (probe_sent_at_ != 0) slowest_answer_ = std::max<double>(slowest_answer_, now() - probe_sent_at_);
    timer_.set(1ms);
  };
  probe_ = Connection::dial(loop_, connection_info_.address, connection_info_.credentials, handshake_limit,
                            {.frame = answered});
  wire::Envelope hello;
  hello.mutable_hello();
  probe_->send(make_frame(hello));
  loop_.start_thread("probe");
}

SchedulerProcess::~SchedulerProcess() {
  loop_.stop();
  probe_->close();
  ::kill(pid_, SIGKILL);
  wait_for_exit(pid_);
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

void SchedulerProcess::send_probe() {
  wire::Envelope envelope;
  envelope.mutable_heartbeat();
  probe_sent_at_ = now();
  probe_->send(make_frame(envelope));
}

double SchedulerProcess::cpu_time() const {
  clockid_t clock{};
  return ::clock_getcpuclockid(pid_, &clock) == 0 ? cpu_seconds(clock) : 0;
}

std::uint64_t SchedulerProcess::resident_bytes() const {
  return process_state(pid_).value_or(ProcessState{}).resident_bytes;
}

}  // namespace bench
