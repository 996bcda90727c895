#pragma once

#include <coroutine>
#include <exception>
#include <optional>
#include <utility>

namespace sim {

template <class T>
struct ReturnSlot {
  void return_value(T returned) { value = std::move(returned); }
  T take() { return std::move(*value); }

  std::optional<T> value;
};

template <>
struct ReturnSlot<void> {
  void return_void() {}
  void take() {}
};

/// A coroutine, with which simulated code blocks as it would on a thread. It starts when it is awaited.
///
/// GCC 11 miscompiles `co_await` in a condition, and beside a braced temporary with a destructor, so name such values.
template <class T = void>
class [[nodiscard]] Routine {
 public:
  struct promise_type : ReturnSlot<T> {
    struct ResumeCaller : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> ended) noexcept {
        return ended.promise().caller;
      }
    };

    Routine get_return_object() { return Routine{std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    ResumeCaller final_suspend() noexcept { return {}; }
    void unhandled_exception() { exception = std::current_exception(); }

    std::coroutine_handle<> caller = std::noop_coroutine();
    std::exception_ptr exception;
  };

  Routine(Routine&& other) noexcept : handle_{std::exchange(other.handle_, nullptr)} {}
  ~Routine() {
    if (handle_) handle_.destroy();
  }

  [[nodiscard]] std::coroutine_handle<> handle() const { return handle_; }

  [[nodiscard]] bool await_ready() const { return false; }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> caller) {
    handle_.promise().caller = caller;
    return handle_;
  }
  T await_resume() {
    if (handle_.promise().exception) std::rethrow_exception(handle_.promise().exception);
    return handle_.promise().take();
  }

 private:
  explicit Routine(std::coroutine_handle<promise_type> handle) : handle_{handle} {}

  std::coroutine_handle<promise_type> handle_;
};

}  // namespace sim
