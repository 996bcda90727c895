#include <weft/error.hpp>

#include "transfer/ucx/ucx.hpp"

#ifdef WEFT_UCX_FOLDER

#include <poll.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "transfer/ucx/chunk_window.hpp"
#include "transfer/ucx/library.hpp"
#include "transfer/ucx/staging.hpp"

namespace weft::detail::transfer {
namespace {

// The progress of one transfer.
struct Operation {
  struct Chunk {
    char* start;  // In the segment.
    std::size_t size;
    std::optional<Mapping> staging{};  // What UCX is given instead of `start`, if the segment needs that.
    void* request = nullptr;
  };

  explicit Operation(Ucx::TransferSpec given) : spec{std::move(given)} {}

  Ucx::TransferSpec spec;
  std::atomic<std::uint64_t> moved{0};
  std::atomic<bool> queued{false};
  std::atomic<bool> abandoned{false};
  // Whether `done` is still to be called. Only the event loop uses this field, and only the UCX thread uses those
  // below.
  bool awaited = true;

  std::size_t segment = 0;
  std::size_t offset = 0;
  std::deque<Chunk> in_flight;
  ChunkWindow::Share share{spec.sends};
  bool failed = false;
};

// Implements Ucx with one UCP worker, which a dedicated thread drives.
class Engine final : public Ucx {
 public:
  explicit Engine(EventLoop& loop) : loop_{loop} {
    thread_.post([this] { run(); });
    thread_.start_thread("weft-ucx");
  }

  ~Engine() override {
    stopping_ = true;
    wake();
    thread_.stop();
    while (!peers_.empty()) abort_peer(peers_.begin()->first, "");
    while (ucx_.ucp_worker_progress(worker_.get()) != 0) {
    }
    for (const auto& operation : operations_) {
      for (const Operation::Chunk& chunk : operation->in_flight) ucx_.ucp_request_free(chunk.request);
    }
  }

  [[nodiscard]] const std::string& address() const override { return worker_.address; }
  [[nodiscard]] const std::vector<Resource>& resources() const override { return worker_.resources; }
  [[nodiscard]] std::string version() const override { return ucx_.ucp_get_version_string(); }

  [[nodiscard]] std::unique_ptr<Transfer> start(TransferSpec spec) override {
    auto operation = std::make_shared<Operation>(std::move(spec));
    {
      const std::lock_guard lock{mutex_};
      new_operations_.push_back(operation);
    }
    wake();
    return std::make_unique<Handle>(*this, std::move(operation));
  }

  void invalidate_registrations(const Bytes& bytes) override {
    ucx_.ucm_vm_munmap(const_cast<char*>(bytes.data()), bytes.size());
  }

 private:
  class Handle final : public Transfer {
   public:
    Handle(Engine& engine, std::shared_ptr<Operation> operation) : engine_{engine}, operation_{std::move(operation)} {}
    ~Handle() override {
      if (!std::exchange(operation_->awaited, false)) return;
      operation_->abandoned = true;
      engine_.wake();
    }

    [[nodiscard]] std::uint64_t bytes_moved() const override { return operation_->moved; }
    [[nodiscard]] bool is_queued() const override { return operation_->queued; }

   private:
    Engine& engine_;
    std::shared_ptr<Operation> operation_;
  };

  struct Peer {
    ucp_ep_h endpoint = nullptr;
    ucs_status_t status = UCS_OK;
  };

  void wake() { ucx_.ucp_worker_signal(worker_.get()); }

  void run() {
    for (int idle_turns = 0; !stopping_;) {
      {
        const std::lock_guard lock{mutex_};
        operations_.splice(operations_.end(), new_operations_);
      }
      bool active = ucx_.ucp_worker_progress(worker_.get()) != 0;
      if (std::exchange(peer_lost_, false)) drop_lost_peers();
      for (auto operation = operations_.begin(); operation != operations_.end();) {
        active |= advance(*operation);
        operation = finish_if_done(*operation) ? operations_.erase(operation) : std::next(operation);
      }
      idle_turns = active ? 0 : idle_turns + 1;
      if (!active) wait_for_events(idle_turns);
    }
  }

  void wait_for_events(int idle_turns) {
    if (ucx_.ucp_worker_arm(worker_.get()) != UCS_OK) {
      // UCX cannot sleep while it waits for room in a peer's shared memory.
      if (idle_turns > 100) std::this_thread::sleep_for(std::chrono::microseconds{100});
      return;
    }
    // Arming has consumed all wake-up signals, including any sent since this iteration began, so check again for work.
    const auto live = [](const auto& operation) { return !operation->failed; };
    {
      const std::lock_guard lock{mutex_};
      if (stopping_ || peer_lost_ || !new_operations_.empty()) return;
    }
    pollfd events{worker_.events, POLLIN, 0};
    ::poll(&events, 1, std::ranges::any_of(operations_, live) ? 10 : -1);
  }

  // Returns the peer's endpoint, creating it if needed. A receiver needs one too, since UCX reports a peer's death and
  // aborts transfers through endpoints.
  Peer& peer_at(const std::string& address) {
    const auto [entry, is_new] = peers_.try_emplace(address);
    Peer& peer = entry->second;
    if (!is_new) return peer;
    ucp_ep_params_t params{};
    params.field_mask =
        UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
    params.address = reinterpret_cast<const ucp_address_t*>(entry->first.data());
    params.err_mode = UCP_ERR_HANDLING_MODE_PEER;
    params.err_handler = {[](void* self, ucp_ep_h endpoint, ucs_status_t status) {
                            static_cast<Engine*>(self)->on_peer_error(endpoint, status);
                          },
                          this};
    const ucs_status_t status = ucx_.ucp_ep_create(worker_.get(), &params, &peer.endpoint);
    if (status != UCS_OK) peer = {nullptr, status};
    return peer;
  }

  void on_peer_error(ucp_ep_h endpoint, ucs_status_t status) {
    for (auto& [address, peer] : peers_) {
      if (peer.endpoint == endpoint) peer.status = status;
    }
    peer_lost_ = true;
  }

  void drop_lost_peers() {
    for (auto next = peers_.begin(); next != peers_.end();) {
      const auto& [address, peer] = *next++;
      if (peer.status != UCS_OK) abort_peer(address, ucx_.explain(peer.status));
    }
  }

  // Collects the finished chunks and posts new ones. Returns true if anything changed.
  bool advance(const std::shared_ptr<Operation>& held) {
    Operation& operation = *held;
    bool changed = false;
    ucs_status_t status = operation.abandoned ? UCS_ERR_CANCELED : UCS_OK;
    while (!operation.in_flight.empty()) {
      const ucs_status_t outcome = ucx_.ucp_request_check_status(operation.in_flight.front().request);
      if (outcome == UCS_INPROGRESS) break;
      if (outcome != UCS_OK) status = outcome;
      ucx_.ucp_request_free(operation.in_flight.front().request);
      finish_chunk(operation, std::move(operation.in_flight.front()), status == UCS_OK && !operation.failed);
      operation.in_flight.pop_front();
      changed = true;
    }
    if (operation.failed) return changed;
    window_.shrink(operation.share, operation.in_flight.size());
    while (status == UCS_OK && operation.segment < operation.spec.segments.size() && window_.try_add(operation.share)) {
      status = post_chunk(operation);
      window_.shrink(operation.share, operation.in_flight.size());  // The chunk may have finished or failed at once.
      changed = true;
    }
    operation.queued = operation.in_flight.empty() && operation.segment < operation.spec.segments.size();
    if (status != UCS_OK) abort_peer(operation.spec.peer, ucx_.explain(status));
    return changed || status != UCS_OK;
  }

  ucs_status_t post_chunk(Operation& operation) try {
    const Peer& peer = peer_at(operation.spec.peer);
    if (peer.status != UCS_OK) return peer.status;
    Bytes& segment = operation.spec.segments[operation.segment];
    const std::size_t size = std::min(chunk_size, segment.size() - operation.offset);
    Operation::Chunk chunk{segment.data() + operation.offset, size};
    if (needs_staging(segment)) chunk.staging = staging_.take();
    char* buffer = chunk.staging ? chunk.staging->start() : chunk.start;
    if (chunk.staging && operation.spec.sends) std::memcpy(buffer, chunk.start, size);
    const ucp_tag_t tag = operation.spec.tag++;
    ucp_request_param_t params{};
    params.op_attr_mask = UCP_OP_ATTR_FIELD_MEMORY_TYPE | UCP_OP_ATTR_FLAG_NO_IMM_CMPL;
    params.memory_type = UCS_MEMORY_TYPE_HOST;
    chunk.request = operation.spec.sends
                        ? ucx_.ucp_tag_send_nbx(peer.endpoint, buffer, size, tag, &params)
                        : ucx_.ucp_tag_recv_nbx(worker_.get(), buffer, size, tag, ~ucp_tag_t{0}, &params);
    if (UCS_PTR_IS_ERR(chunk.request)) return UCS_PTR_STATUS(chunk.request);
    if (chunk.request == nullptr)
      finish_chunk(operation, std::move(chunk), true);
    else
      operation.in_flight.push_back(std::move(chunk));
    operation.offset += size;
    if (operation.offset == segment.size()) {
      ++operation.segment;
      operation.offset = 0;
    }
    return UCS_OK;
  } catch (const std::bad_alloc&) {
    return UCS_ERR_NO_MEMORY;
  }

  void finish_chunk(Operation& operation, Operation::Chunk chunk, bool succeeded) {
    operation.moved += chunk.size;
    // The staging buffer of a failed chunk is not reused, since a late write could still reach it.
    if (!chunk.staging || !succeeded) return;
    if (!operation.spec.sends) std::memcpy(chunk.start, chunk.staging->start(), chunk.size);
    staging_.give_back(std::move(*chunk.staging));
  }

  // Returns true once UCX no longer uses the operation's memory, and reports a success then. A failure was reported
  // when it happened.
  bool finish_if_done(const std::shared_ptr<Operation>& operation) {
    if (!operation->in_flight.empty() || (!operation->failed && operation->segment < operation->spec.segments.size()))
      return false;
    operation->spec.segments.clear();
    if (!operation->failed) report(operation, "");
    return true;
  }

  void report(const std::shared_ptr<Operation>& operation, const std::string& error) {
    loop_.post([operation, error] {
      if (std::exchange(operation->awaited, false)) operation->spec.done(error);
    });
  }

  void abort_peer(const std::string& address, const std::string& error) {
    for (const auto& operation : operations_) {
      if (operation->failed || operation->spec.peer != address) continue;
      operation->failed = true;
      window_.remove(operation->share);  // UCX may never finish a chunk whose peer has died.
      for (const Operation::Chunk& chunk : operation->in_flight) ucx_.ucp_request_cancel(worker_.get(), chunk.request);
      report(operation, error);
    }
    const auto peer = peers_.extract(address);
    if (!peer || peer.mapped().endpoint == nullptr) return;
    ucp_request_param_t params{};
    params.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
    params.flags = UCP_EP_CLOSE_FLAG_FORCE;
    void* request = ucx_.ucp_ep_close_nbx(peer.mapped().endpoint, &params);
    if (UCS_PTR_IS_PTR(request)) ucx_.ucp_request_free(request);
  }

  EventLoop& loop_;
  const UcxLibrary& ucx_ = UcxLibrary::get();
  // Declared before `worker_`, since the UCX worker may refer to the operations' memory until it is destroyed.
  std::list<std::shared_ptr<Operation>> operations_;
  StagingPool staging_;
  UcxWorker worker_;
  ChunkWindow window_;
  std::map<std::string, Peer> peers_;
  bool peer_lost_ = false;

  std::mutex mutex_;
  std::list<std::shared_ptr<Operation>> new_operations_;
  std::atomic<bool> stopping_{false};
  EventLoop thread_;
};

}  // namespace

std::unique_ptr<Ucx> Ucx::open(EventLoop& loop) { return std::make_unique<Engine>(loop); }

}  // namespace weft::detail::transfer

#else

std::unique_ptr<weft::detail::transfer::Ucx> weft::detail::transfer::Ucx::open(EventLoop&) {
  throw Error{"this weft was built without UCX. Install its headers (libucx-dev, or ucx from conda-forge) and rebuild"};
}

#endif
