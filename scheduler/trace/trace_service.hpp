#pragma once

#include <functional>
#include <map>
#include <string>

#include "common/net/event_loop.hpp"
#include "scheduler/cluster/member.hpp"
#include "scheduler/trace/timeline.hpp"
#include "scheduler/trace/trace_writer.hpp"

namespace weft::detail::scheduler {

/// The scheduler's part in `--trace`. It gives each worker the time and its share of the file, and passes what the
/// workers send through a Timeline to a TraceWriter.
class TraceService {
 public:
  using Send = std::function<void(MemberId, const wire::Envelope&)>;

  /// Makes the file. Throws Error.
  TraceService(EventLoop& loop, std::string path, Send send);
  /// Closes the trace.
  ~TraceService();

  /// Call it once a hello has been answered, and before any task is sent. `member` is null if it was refused.
  void on_hello(const Member* member);
  /// Takes a serialized TraceBatch. Throws ProtocolError.
  void on_batch(const Member& worker, const std::string& bytes, Time now);
  /// The member need not be a worker.
  void on_disconnected(MemberId id, Time now);
  void on_left(const std::string& worker, const std::string& how, Time now);

 private:
  struct Worker {
    std::string name;
    bool is_on_same_host;
  };

  void send_order(MemberId id, const Worker& worker) const;
  void write(Time now);
  void on_timer();
  void log_totals() const;

  std::string path_;
  Send send_;
  Timeline timeline_{Clock::now()};
  TraceWriter writer_;
  std::map<MemberId, Worker> workers_;
  wire::TraceBatch batch_;  // Kept for its memory.
  Time next_orders_{};
  bool warned_of_sampling_ = false;
  Timer timer_;
};

}  // namespace weft::detail::scheduler
