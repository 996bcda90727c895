#include "common/net/event_loop.hpp"

#include <csignal>
#include <list>
#include <thread>

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/signal_set.hpp>
#include <asio/steady_timer.hpp>

#include "common/base/happens_before.hpp"
#include "common/os/blocked_signals.hpp"
#include "common/os/limits.hpp"

namespace weft::detail {
namespace {

void await_signal(asio::signal_set& set, std::function<void(int)> handler) {
  set.async_wait([&set, handler = std::move(handler)](const asio::error_code& error, int signal) {
    if (error) return;
    await_signal(set, handler);
    handler(signal);
  });
}

}  // namespace

struct EventLoop::State {
  asio::io_context context{1};
  asio::executor_work_guard<asio::io_context::executor_type> work{context.get_executor()};
  std::list<asio::signal_set> signals;
  std::thread thread;
};

EventLoop::EventLoop() : state_{std::make_unique<State>()} {}
EventLoop::~EventLoop() { stop(); }

void EventLoop::run() { state_->context.run(); }

void EventLoop::start_thread(const char* name) {
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT}) sigdelset(&blocked, fault);
  const BlockedSignals scope{blocked};
  state_->thread = detail::start_thread(name, [this] {
    const tsan::IgnoredAccesses ignored = tsan::internal_thread();
    run();
  });
}

void EventLoop::stop() {
  state_->context.stop();
  if (!state_->context.get_executor().running_in_this_thread() && state_->thread.joinable()) state_->thread.join();
}

void EventLoop::post(std::function<void()> handler) { asio::post(state_->context, std::move(handler)); }

void EventLoop::on_signals(std::initializer_list<int> signals, std::function<void(int)> handler) {
  asio::signal_set& set = state_->signals.emplace_back(state_->context);
  for (const int signal : signals) set.add(signal);
  await_signal(set, std::move(handler));
}

asio::io_context& EventLoop::context() { return state_->context; }

struct Timer::State {
  asio::steady_timer timer;
  std::function<void()> handler;
  // Asio cannot cancel a wait that has already expired, so its handler checks this number.
  std::uint64_t generation = 0;
};

Timer::Timer(EventLoop& loop, std::function<void()> handler)
    : state_{std::make_shared<State>(State{asio::steady_timer{loop.context()}, std::move(handler)})} {}

Timer::~Timer() { ++state_->generation; }

void Timer::set(Time when) {
  const std::uint64_t generation = ++state_->generation;
  state_->timer.expires_at(when);
  if (when == never) return;
  state_->timer.async_wait([weak = std::weak_ptr{state_}, generation](const asio::error_code&) {
    const std::shared_ptr<State> state = weak.lock();
    if (state && state->generation == generation) state->handler();
  });
}

}  // namespace weft::detail
