#include "scheduler/trace/trace_service.hpp"

#include <fmt/core.h>

#include <chrono>
#include <ctime>
#include <utility>

#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/net/address.hpp"
#include "common/net/protocol_error.hpp"
#include "scheduler/trace/trace_budget.hpp"

namespace weft::detail::scheduler {
namespace {

using namespace std::chrono_literals;

constexpr Duration write_interval = 100ms;
constexpr Duration order_interval = 1s;
constexpr Duration close_timeout = 10s;
// While this much waits for a disk that is slow or full, spans are left out.
constexpr std::uint64_t max_backlog_bytes = std::uint64_t{64} << 20;

}  // namespace

TraceService::TraceService(EventLoop& loop, std::string path, Send send)
    : path_{std::move(path)},
      send_{std::move(send)},
      writer_{path_, Timeline::first_event(std::time(nullptr))},
      timer_{loop, [this] { on_timer(); }} {
  on_timer();
}

TraceService::~TraceService() {
  const Time now = Clock::now();
  timeline_.finish(now);
  write(now);
  if (writer_.close(close_timeout)) log_totals();
}

void TraceService::on_hello(const Member* member) {
  if (member == nullptr || member->role != Member::Role::worker) return;
  const Member& worker = *member;
  const wire::Hello& hello = *worker.hello;
  const std::string& name = worker.spec().name();
  timeline_.add_worker(name, fmt::format("{} (pid {} on {})", name, hello.pid(), hello.host()),
                       hello.worker().data_address());
  workers_[worker.id] = {name, hello.host() == host_name()};
  send_order(worker.id, workers_[worker.id]);
  next_orders_ = {};  // The others' shares have shrunk.
}

void TraceService::on_batch(const Member& worker, const std::string& bytes, Time now) {
  if (!batch_.ParseFromString(bytes)) throw ProtocolError{"it sent invalid spans for the trace"};
  timeline_.add_batch(worker.spec().name(), batch_, now);
}

void TraceService::on_disconnected(MemberId id, Time now) {
  if (const auto entry = workers_.extract(id)) timeline_.on_disconnected(entry.mapped().name, now);
}

void TraceService::on_left(const std::string& worker, const std::string& how, Time now) {
  std::erase_if(workers_, [&](const auto& entry) { return entry.second.name == worker; });
  timeline_.remove_worker(worker, how, now);
}

void TraceService::send_order(MemberId id, const Worker& worker) const {
  const TraceShare share = trace_share(timeline_.taken_bytes(), workers_.size());
  wire::TraceOrder order;
  order.set_same_host(worker.is_on_same_host);
  order.set_burst_bytes(share.burst_bytes);
  order.set_bytes_per_second(share.bytes_per_second);
  order.set_messages_per_second(share.messages_per_second);
  order.set_sent_ns(std::chrono::nanoseconds{Clock::now().time_since_epoch()}.count());
  wire::Envelope envelope;
  envelope.set_trace(order.SerializeAsString());
  send_(id, envelope);
}

void TraceService::write(Time now) {
  if (std::string lines = timeline_.take_lines(now); !lines.empty())
    writer_.write(std::move(lines), timeline_.mark("the disk refuses the trace", now));
  const auto left_of = [](std::uint64_t limit, std::uint64_t used) { return limit - std::min(limit, used); };
  timeline_.set_room(
      std::min(left_of(max_trace_bytes, timeline_.taken_bytes()), left_of(max_backlog_bytes, writer_.backlog())));
}

void TraceService::on_timer() {
  const Time now = Clock::now();
  write(now);
  if (now >= next_orders_) {
    for (const auto& [id, worker] : workers_) send_order(id, worker);
    next_orders_ = now + order_interval;
  }
  if (timeline_.counts().omitted() != 0 && !std::exchange(warned_of_sampling_, true)) {
    log::warning(
        "the trace {} cannot take every span, and now samples them, in favour of long and failed tasks. Its "
        "counter \"left out\" says how many are missing.",
        path_);
  }
  timer_.set(write_interval);
}

void TraceService::log_totals() const {
  const Timeline::Counts& counts = timeline_.counts();
  if (counts.omitted() == 0) return log::info("the trace {} has {}.", path_, counted(counts.tasks, "task"));
  log::warning("the trace {} has {}. It left out {} ({} failed) and {}, none of which took more than {}.", path_,
               counted(counts.tasks, "task"), counted(counts.omitted_tasks, "task"), counts.omitted_failures,
               counted(counts.omitted_others, "other span"),
               format_duration(std::chrono::ceil<std::chrono::microseconds>(counts.longest_omitted)));
}

}  // namespace weft::detail::scheduler
