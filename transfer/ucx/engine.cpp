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
#include <thread>

#include "transfer/ucx/library.hpp"

namespace weft::detail {
namespace {

// These bound the memory that one transfer has pinned, and the time for which it keeps others waiting.
constexpr std::size_t piece_size = std::size_t{4} << 20;
constexpr std::size_t max_pieces = 8;

struct Job {
  struct Piece {
    void* request;
    std::size_t size;
  };

  explicit Job(Ucx::Order given) : order{std::move(given)} {}

  Ucx::Order order;
  std::atomic<std::uint64_t> moved{0};
  std::atomic<bool> abandoned{false};
  bool awaited = true;  // The loop's. The rest is the UCX thread's.

  std::size_t run = 0;
  std::size_t offset = 0;
  std::deque<Piece> flying;
  bool failed = false;
};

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
    while (!peers_.empty()) break_off(peers_.begin()->first, "");
    while (ucx_.ucp_worker_progress(worker_.get()) != 0) {
    }
    for (const auto& job : jobs_) {
      for (const Job::Piece& piece : job->flying) ucx_.ucp_request_free(piece.request);
    }
  }

  [[nodiscard]] const std::string& address() const override { return worker_.address; }
  [[nodiscard]] const std::vector<Resource>& resources() const override { return worker_.resources; }
  [[nodiscard]] std::string version() const override { return ucx_.ucp_get_version_string(); }

  [[nodiscard]] std::unique_ptr<Transfer> start(Order order) override {
    auto job = std::make_shared<Job>(std::move(order));
    {
      const std::lock_guard lock{mutex_};
      new_jobs_.push_back(job);
    }
    wake();
    return std::make_unique<Handle>(*this, std::move(job));
  }

 private:
  class Handle final : public Transfer {
   public:
    Handle(Engine& engine, std::shared_ptr<Job> job) : engine_{engine}, job_{std::move(job)} {}
    ~Handle() override {
      if (!std::exchange(job_->awaited, false)) return;
      job_->abandoned = true;
      engine_.wake();
    }

    [[nodiscard]] std::uint64_t bytes_moved() const override { return job_->moved; }

   private:
    Engine& engine_;
    std::shared_ptr<Job> job_;
  };

  struct Peer {
    ucp_ep_h endpoint = nullptr;
    ucs_status_t status = UCS_OK;
  };

  void wake() { ucx_.ucp_worker_signal(worker_.get()); }

  void run() {
    for (int fruitless = 0; !stopping_;) {
      {
        const std::lock_guard lock{mutex_};
        jobs_.splice(jobs_.end(), new_jobs_);
      }
      bool active = ucx_.ucp_worker_progress(worker_.get()) != 0;
      if (std::exchange(peer_lost_, false)) drop_lost_peers();
      for (auto job = jobs_.begin(); job != jobs_.end();) {
        active |= advance(*job);
        job = conclude(*job) ? jobs_.erase(job) : std::next(job);
      }
      fruitless = active ? 0 : fruitless + 1;
      if (!active) rest(fruitless);
    }
  }

  void rest(int fruitless) {
    if (ucx_.ucp_worker_arm(worker_.get()) != UCS_OK) {
      // UCX cannot sleep while it waits for room in a peer's shared memory.
      if (fruitless > 100) std::this_thread::sleep_for(std::chrono::microseconds{100});
      return;
    }
    // Arming has consumed the signals, including any that came after this turn began.
    const auto live = [](const auto& job) { return !job->failed; };
    {
      const std::lock_guard lock{mutex_};
      if (stopping_ || peer_lost_ || !new_jobs_.empty()) return;
    }
    pollfd events{worker_.events, POLLIN, 0};
    ::poll(&events, 1, std::ranges::any_of(jobs_, live) ? 10 : -1);
  }

  // A receiver makes an endpoint too, since that is how UCX reports a peer's death, and how a transfer is broken off.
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
                            static_cast<Engine*>(self)->note_loss(endpoint, status);
                          },
                          this};
    const ucs_status_t status = ucx_.ucp_ep_create(worker_.get(), &params, &peer.endpoint);
    if (status != UCS_OK) peer = {nullptr, status};
    return peer;
  }

  void note_loss(ucp_ep_h endpoint, ucs_status_t status) {
    for (auto& [address, peer] : peers_) {
      if (peer.endpoint == endpoint) peer.status = status;
    }
    peer_lost_ = true;
  }

  void drop_lost_peers() {
    for (auto next = peers_.begin(); next != peers_.end();) {
      const auto& [address, peer] = *next++;
      if (peer.status != UCS_OK) break_off(address, ucx_.explain(peer.status));
    }
  }

  // True if anything has changed.
  bool advance(const std::shared_ptr<Job>& held) {
    Job& job = *held;
    bool changed = false;
    ucs_status_t status = job.abandoned ? UCS_ERR_CANCELED : UCS_OK;
    while (!job.flying.empty()) {
      const ucs_status_t outcome = ucx_.ucp_request_check_status(job.flying.front().request);
      if (outcome == UCS_INPROGRESS) break;
      if (outcome != UCS_OK) status = outcome;
      job.moved += job.flying.front().size;
      ucx_.ucp_request_free(job.flying.front().request);
      job.flying.pop_front();
      changed = true;
    }
    if (job.failed) return changed;
    while (status == UCS_OK && job.run < job.order.runs.size() && job.flying.size() < max_pieces) {
      status = post_piece(job);
      changed = true;
    }
    if (status != UCS_OK) break_off(job.order.peer, ucx_.explain(status));
    return changed || status != UCS_OK;
  }

  ucs_status_t post_piece(Job& job) {
    const Peer& peer = peer_at(job.order.peer);
    if (peer.status != UCS_OK) return peer.status;
    Bytes& run = job.order.runs[job.run];
    char* start = run.data() + job.offset;
    const std::size_t size = std::min(piece_size, run.size() - job.offset);
    const ucp_tag_t tag = job.order.tag++;
    ucp_request_param_t params{};
    params.op_attr_mask = UCP_OP_ATTR_FIELD_MEMORY_TYPE | UCP_OP_ATTR_FLAG_NO_IMM_CMPL;
    params.memory_type = UCS_MEMORY_TYPE_HOST;
    void* request = job.order.sends ? ucx_.ucp_tag_send_nbx(peer.endpoint, start, size, tag, &params)
                                    : ucx_.ucp_tag_recv_nbx(worker_.get(), start, size, tag, ~ucp_tag_t{0}, &params);
    if (UCS_PTR_IS_ERR(request)) return UCS_PTR_STATUS(request);
    if (request == nullptr)
      job.moved += size;
    else
      job.flying.push_back({request, size});
    job.offset += size;
    if (job.offset == run.size()) {
      ++job.run;
      job.offset = 0;
    }
    return UCS_OK;
  }

  // True once UCX has let go of the job's memory. One that has failed was reported at once.
  bool conclude(const std::shared_ptr<Job>& job) {
    if (!job->flying.empty() || (!job->failed && job->run < job->order.runs.size())) return false;
    job->order.runs.clear();
    if (!job->failed) report(job, "");
    return true;
  }

  void report(const std::shared_ptr<Job>& job, const std::string& error) {
    loop_.post([job, error] {
      if (std::exchange(job->awaited, false)) job->order.done(error);
    });
  }

  void break_off(const std::string& address, const std::string& error) {
    for (const auto& job : jobs_) {
      if (job->failed || job->order.peer != address) continue;
      job->failed = true;
      for (const Job::Piece& piece : job->flying) ucx_.ucp_request_cancel(worker_.get(), piece.request);
      report(job, error);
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
  std::list<std::shared_ptr<Job>> jobs_;  // Outlives the worker, which may still refer to their memory.
  UcxWorker worker_;
  std::map<std::string, Peer> peers_;
  bool peer_lost_ = false;

  std::mutex mutex_;
  std::list<std::shared_ptr<Job>> new_jobs_;
  std::atomic<bool> stopping_{false};
  EventLoop thread_;
};

}  // namespace

std::unique_ptr<Ucx> Ucx::open(EventLoop& loop) { return std::make_unique<Engine>(loop); }

}  // namespace weft::detail

#else

std::unique_ptr<weft::detail::Ucx> weft::detail::Ucx::open(EventLoop&) {
  throw Error{"this weft was built without UCX. Install its headers (libucx-dev, or ucx from conda-forge) and rebuild"};
}

#endif
