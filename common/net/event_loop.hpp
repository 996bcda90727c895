#pragma once

#include <functional>
#include <memory>

#include "common/base/time.hpp"

namespace asio {
class io_context;
}

namespace weft::detail {

/// An Asio event loop, behind a header that is quick to compile. Timers, connections and listeners belong to one
/// loop, are used on its thread unless they say otherwise, and are destroyed before it.
class EventLoop {
 public:
  EventLoop();
  ~EventLoop();

  /// Runs handlers on this thread until `stop`.
  void run();
  /// Runs handlers on a new thread, which has all signals blocked.
  void start_thread(const char* name);
  /// Ends `run`. Any thread may call it. From another thread, it also waits for the loop's own thread to end.
  void stop();

  /// Runs the handler on the loop's thread. Any thread may call it.
  void post(std::function<void()> handler);
  /// Calls `handler` each time that the process gets one of these signals.
  void on_signals(std::initializer_list<int> signals, std::function<void(int)> handler);

  [[nodiscard]] asio::io_context& context();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

class Timer {
 public:
  Timer(EventLoop& loop, std::function<void()> handler);
  ~Timer();

  /// Replaces the time at which the handler is called, once. `never` cancels it.
  void set(Time when);
  void set(Duration delay) { set(Clock::now() + delay); }

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace weft::detail
