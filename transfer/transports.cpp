#include "transfer/transports.hpp"

#include <wire.pb.h>

#include <algorithm>
#include <optional>

#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/memory/shared_pages.hpp"
#include "common/net/address.hpp"
#include "transfer/rdma.hpp"

namespace weft::detail::transfer {
namespace {

constexpr Duration warning_interval = std::chrono::seconds{10};
constexpr const char* no_encryption = "--tls is on, and UCX does not encrypt";

std::string interface_of(const std::string& host) {
  for (const Interface& interface : list_interfaces()) {
    if (std::ranges::find(interface.addresses, host) != interface.addresses.end()) return interface.name;
  }
  return host;
}

}  // namespace

struct Transports::State {
  explicit State(EventLoop& network) : loop{network} {}

  void try_ucx(bool tls);
  void require_ucx(bool tls);
  void describe_ucx(const RdmaStatus& rdma_status);

  EventLoop& loop;
  std::unique_ptr<Ucx> ucx;
  std::string shm_domain;
  std::optional<EventLoop> shm_thread;
  wire::Transport report;
  std::string last_failure;
  Time next_warning{};
};

// The usual reasons throw nothing, since that would stop a debugger which waits for the exception of a task.
void Transports::State::try_ucx(bool tls) {
  const RdmaStatus rdma_status = inspect_rdma("/", raise_lockable_memory());
  std::string problem = tls ? no_encryption : rdma_status.problem;
  if (problem.empty()) {
    try {
      ucx = Ucx::open(loop);
      if (!rdma_devices(ucx->resources()).empty()) return describe_ucx(rdma_status);
      problem = fmt::format("UCX {} finds no adapter that it can use. See `ucx_info -d`, UCX_TLS and UCX_NET_DEVICES",
                            ucx->version());
    } catch (const Error& error) {
      problem = error.what();
    }
  }
  ucx.reset();
  report.set_note(fmt::format("not UCX: {}.", problem));
  // Most machines have no adapter, so its absence deserves no warning.
  log::write(rdma_status.has_adapter && !tls ? log::Level::warning : log::Level::debug,
             fmt::format("large values leave {} over TCP, {}", host_name(), report.note()));
}

void Transports::State::require_ucx(bool tls) {
  const RdmaStatus rdma_status = inspect_rdma("/", raise_lockable_memory());
  try {
    if (tls) throw Error{no_encryption};
    ucx = Ucx::open(loop);
  } catch (const Error& error) {
    throw Error{fmt::format(
        "--protocol ucx is not available on {}: {}.{} With --protocol auto, TCP takes its place.", host_name(),
        error.what(),
        rdma_status.has_adapter && !rdma_status.problem.empty() ? " Also, " + rdma_status.problem + "." : "")};
  }
  describe_ucx(rdma_status);
}

void Transports::State::describe_ucx(const RdmaStatus& rdma_status) {
  std::vector<std::string> devices = rdma_devices(ucx->resources());
  const bool rdma = !devices.empty();
  bool listens = false;
  for (const auto& [transport, device] : ucx->resources()) {
    listens |= transport == "tcp";
    if (!rdma && transport != "self")
      devices.push_back(device == "memory" ? transport : fmt::format("{}/{}", transport, device));
  }
  std::string note = fmt::format("UCX {}", ucx->version());
  if (!rdma) note += ", without RDMA: " + (rdma_status.problem.empty() ? "it uses no adapter" : rdma_status.problem);
  if (rdma && !rdma_status.problem.empty()) note += ", though " + rdma_status.problem;
  if (listens) note += ". UCX_TLS allows UCX's own TCP, whose port does not ask for the token";
  report.set_name("ucx");
  report.set_device(joined(devices));
  report.set_note(note + ".");
}

Transports::Transports(EventLoop& loop) : state_{std::make_unique<State>(loop)} {}
Transports::~Transports() = default;

void Transports::choose(const std::string& protocol, const std::string& host, const Credentials& credentials) {
  if (!state_->report.name().empty()) return;
  if (protocol != "tcp") {
    state_->shm_domain = detail::shm_domain();
    protocol == "ucx" ? state_->require_ucx(credentials.tls) : state_->try_ucx(credentials.tls);
  }
  if (state_->ucx) return;
  state_->report.set_name("tcp");
  state_->report.set_device(interface_of(host));
}

Ucx* Transports::ucx() const { return state_->ucx.get(); }

const std::string& Transports::shm_domain() const { return state_->shm_domain; }

void Transports::prepare_shared_memory(std::vector<Bytes> segments, std::function<void()> done) {
  if (!state_->shm_thread) state_->shm_thread.emplace().start_thread("weft-share");
  state_->shm_thread->post([&state = *state_, segments = std::move(segments), done = std::move(done)]() mutable {
    for (const Bytes& segment : std::exchange(segments, {})) {
      move_to_file(segment);
      if (state.ucx) state.ucx->invalidate_registrations(segment);
    }
    state.loop.post(std::move(done));
  });
}

void Transports::count_sent(std::uint64_t bytes) { state_->report.set_bytes_sent(state_->report.bytes_sent() + bytes); }

void Transports::count_received(std::uint64_t bytes) {
  state_->report.set_bytes_received(state_->report.bytes_received() + bytes);
}

void Transports::count_fallback(const std::string& source, const std::string& reason) {
  state_->report.set_fallbacks(state_->report.fallbacks() + 1);
  state_->last_failure = fmt::format("a transfer from {} was retried over TCP: {}.", source, reason);
  if (Clock::now() < state_->next_warning) return;
  state_->next_warning = Clock::now() + warning_interval;
  log::warning("on {}, {}", host_name(), state_->last_failure);
}

void Transports::describe(wire::Transport& out) const {
  out = state_->report;
  if (!state_->last_failure.empty()) out.mutable_note()->append(" Most recently, " + state_->last_failure);
}

void Transports::close() {
  state_->shm_thread.reset();
  state_->ucx.reset();
}

}  // namespace weft::detail::transfer
