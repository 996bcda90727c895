#include "transfer/transports.hpp"

#include <wire.pb.h>

#include <algorithm>
#include <optional>

#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/memory/shared_pages.hpp"
#include "common/net/address.hpp"
#include "transfer/fabric.hpp"

namespace weft::detail {
namespace {

constexpr Duration complaint_interval = std::chrono::seconds{10};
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
  void insist_on_ucx(bool tls);
  void describe_ucx(const Fabric& fabric);

  EventLoop& loop;
  std::unique_ptr<Ucx> ucx;
  std::string shm_domain;
  std::optional<EventLoop> mover;
  wire::Transport facts;
  std::string last_failure;
  Time next_complaint{};
};

void Transports::State::try_ucx(bool tls) {
  const Fabric fabric = inspect_fabric("/", raise_lockable_memory());
  try {
    if (tls) throw Error{no_encryption};
    if (!fabric.obstacle.empty()) throw Error{fabric.obstacle};
    ucx = Ucx::open(loop);
    if (!rdma_devices(ucx->resources()).empty()) return describe_ucx(fabric);
    throw Error{fmt::format("UCX {} finds no adapter that it can use. See `ucx_info -d`, UCX_TLS and UCX_NET_DEVICES",
                            ucx->version())};
  } catch (const Error& error) {
    ucx.reset();
    facts.set_note(fmt::format("not UCX: {}.", error.what()));
    // Most machines have no adapter, and nothing is wrong with them.
    log::write(fabric.has_adapter && !tls ? log::Level::warning : log::Level::debug,
               fmt::format("large values leave {} over TCP, {}", host_name(), facts.note()));
  }
}

void Transports::State::insist_on_ucx(bool tls) {
  const Fabric fabric = inspect_fabric("/", raise_lockable_memory());
  try {
    if (tls) throw Error{no_encryption};
    ucx = Ucx::open(loop);
  } catch (const Error& error) {
    throw Error{fmt::format("--protocol ucx cannot be had on {}: {}.{} With --protocol auto, TCP takes its place.",
                            host_name(), error.what(),
                            fabric.has_adapter && !fabric.obstacle.empty() ? " Also, " + fabric.obstacle + "." : "")};
  }
  describe_ucx(fabric);
}

void Transports::State::describe_ucx(const Fabric& fabric) {
  std::vector<std::string> devices = rdma_devices(ucx->resources());
  const bool rdma = !devices.empty();
  bool listens = false;
  for (const auto& [transport, device] : ucx->resources()) {
    listens |= transport == "tcp";
    if (!rdma && transport != "self")
      devices.push_back(device == "memory" ? transport : fmt::format("{}/{}", transport, device));
  }
  std::string note = fmt::format("UCX {}", ucx->version());
  if (!rdma) note += ", without RDMA: " + (fabric.obstacle.empty() ? "it uses no adapter" : fabric.obstacle);
  if (listens) note += ". UCX_TLS allows UCX's own TCP, whose port does not ask for the token";
  facts.set_name("ucx");
  facts.set_device(joined(devices));
  facts.set_note(note + ".");
}

Transports::Transports(EventLoop& loop) : state_{std::make_unique<State>(loop)} {}
Transports::~Transports() = default;

void Transports::choose(const std::string& protocol, const std::string& host, const Credentials& credentials) {
  if (!state_->facts.name().empty()) return;
  if (protocol != "tcp") {
    state_->shm_domain = detail::shm_domain();
    protocol == "ucx" ? state_->insist_on_ucx(credentials.tls) : state_->try_ucx(credentials.tls);
  }
  if (state_->ucx) return;
  state_->facts.set_name("tcp");
  state_->facts.set_device(interface_of(host));
}

Ucx* Transports::ucx() const { return state_->ucx.get(); }

const std::string& Transports::shm_domain() const { return state_->shm_domain; }

void Transports::prepare_loans(std::vector<Bytes> runs, std::function<void()> done) {
  if (!state_->mover) state_->mover.emplace().start_thread("weft-share");
  state_->mover->post([&loop = state_->loop, runs = std::move(runs), done = std::move(done)]() mutable {
    for (const Bytes& run : std::exchange(runs, {})) move_to_file(run);
    loop.post(std::move(done));
  });
}

void Transports::count_sent(std::uint64_t bytes) { state_->facts.set_bytes_sent(state_->facts.bytes_sent() + bytes); }

void Transports::count_received(std::uint64_t bytes) {
  state_->facts.set_bytes_received(state_->facts.bytes_received() + bytes);
}

void Transports::count_fallback(const std::string& source, const std::string& reason) {
  state_->facts.set_fallbacks(state_->facts.fallbacks() + 1);
  state_->last_failure = fmt::format("a transfer from {} was made again over TCP: {}.", source, reason);
  if (Clock::now() < state_->next_complaint) return;
  state_->next_complaint = Clock::now() + complaint_interval;
  log::warning("on {}, {}", host_name(), state_->last_failure);
}

void Transports::describe(wire::Transport& out) const {
  out = state_->facts;
  if (!state_->last_failure.empty()) out.mutable_note()->append(" Lately, " + state_->last_failure);
}

void Transports::close() {
  state_->mover.reset();
  state_->ucx.reset();
}

}  // namespace weft::detail
