#include "worker/runtime/push_channel.hpp"

#include <sched.h>

#include <utility>

namespace weft::detail::worker {
namespace {

// About what it costs to sleep and be woken through two threads, several times over.
constexpr Duration poll_limit = std::chrono::microseconds{200};

}  // namespace

transfer::DataServer::PushTarget PushChannel::target() {
  return {&rings_, [this](std::vector<Result> results) {
            const Session::Lock lock{session_};
            for (Result& result : results) core_.on_pushed(result.id, std::move(result.value.head));
            read_rings();
            request_wakeup_if_idle();
          }};
}

void PushChannel::prepare_push(const std::string& address) {
  if (!sender_) sender_.emplace(session_.loop(), session_.transports(), session_.link().connection_info().credentials);
  sender_->connect(address);
}

void PushChannel::push(const std::string& address, TaskId id, const Bytes& value) {
  if (std::shared_ptr<Connection> connection = sender_->push(address, id, value))
    session_.flush_after_unlock(std::move(connection));
}

void PushChannel::poll(Session::Lock& lock, const TaskThread& thread, client::Parker& parker) {
  if (is_polling_) return;
  const auto is_idle = [&] { return thread.state == TaskThread::State::idle; };
  if (core_.expects_pushes()) {
    is_polling_ = true;
    rings_.request_wakeup(false);
    const Time end = Clock::now() + poll_limit;
    for (bool has_time = true; has_time && is_idle();) {
      lock.unlock();
      // The sender may need this very core.
      while ((has_time = Clock::now() < end) && !parker.take_unpark() && !rings_.has_pushes()) ::sched_yield();
      lock.lock();
      read_rings();
    }
    is_polling_ = false;
    if (is_idle()) core_.on_no_push();
  }
  request_wakeup_if_idle();
}

void PushChannel::request_wakeup_if_idle() {
  if (is_polling_ || !rings_.has_rings() || !core_.has_free_slots()) return;
  rings_.request_wakeup(true);
  read_rings();
}

}  // namespace weft::detail::worker
