#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include <weft/detail/bytes.hpp>
#include <weft/detail/export.hpp>

/// What the templates of the public headers call in libweft.
namespace weft::detail {

/// This process's record of one task and its outcome.
struct FutureState;

WEFT_API void retain(FutureState* state) noexcept;
WEFT_API void release(FutureState* state) noexcept;

/// A counted reference to a FutureState.
class Handle {
 public:
  Handle() = default;
  /// Takes over a reference that the caller holds.
  explicit Handle(FutureState* state) : state_{state} {}
  Handle(const Handle& other) noexcept : state_{other.state_} {
    if (state_ != nullptr) retain(state_);
  }
  Handle(Handle&& other) noexcept : state_{other.detach()} {}
  Handle& operator=(Handle other) noexcept {
    std::swap(state_, other.state_);
    return *this;
  }
  ~Handle() {
    if (state_ != nullptr) release(state_);
  }

  [[nodiscard]] FutureState* get() const { return state_; }
  [[nodiscard]] FutureState* detach() noexcept { return std::exchange(state_, nullptr); }

 private:
  FutureState* state_ = nullptr;
};

/// The states of a sequence of futures, whatever their type.
struct FutureList {
  const void* items;
  std::size_t count;
  FutureState* (*at)(const void* items, std::size_t index);

  [[nodiscard]] FutureState* operator[](std::size_t index) const { return at(items, index); }
};

/// A finished task's value. The futures inside it are valid while its state is held.
struct Fetched {
  Value value;
  std::span<FutureState* const> futures;
};

// Each of these throws Error for a null state, which is an empty future.
[[nodiscard]] WEFT_API Fetched fetch(FutureState* state);
/// The value of an input of the running task, which is already in this process.
[[nodiscard]] WEFT_API Fetched input_value(FutureState* state);
/// Runs on this thread the tasks that can run here, and starts to fetch the values of the others.
WEFT_API void prefetch(FutureList futures);
WEFT_API void wait(FutureState* state);
[[nodiscard]] WEFT_API bool wait_for(FutureState* state, double seconds);
[[nodiscard]] WEFT_API bool is_done(FutureState* state);
[[nodiscard]] WEFT_API bool has_failed(FutureState* state);
WEFT_API void cancel(FutureState* state);
WEFT_API void replicate(FutureState* state, int copies);
WEFT_API void fire_and_forget(FutureList futures);

// The caller gets a reference to the state that each of these two returns. Neither moves a value.
/// Succeeds once all have, or fails as the first of them that fails.
[[nodiscard]] WEFT_API FutureState* all_of(FutureList futures);
/// Returns a join whose value is the index of the first of the futures to end.
[[nodiscard]] WEFT_API FutureState* first_of(FutureList futures);

class Callback {
 public:
  virtual ~Callback() = default;
  virtual void run() = 0;
};
/// Takes over the callback, which must hold a reference to the state.
WEFT_API void call_when_done(FutureState* state, Callback* callback);

/// Hands out futures in the order in which they finish. Any thread may add one, while one thread takes them.
class WEFT_API Completions {
 public:
  explicit Completions(FutureList futures);
  Completions(Completions&& other) noexcept : state_{std::exchange(other.state_, nullptr)} {}
  Completions& operator=(Completions&&) = delete;
  ~Completions();

  void add(FutureList futures);
  /// Whether all have been taken.
  [[nodiscard]] bool empty() const;
  /// Waits for the next one, and returns its position among all that were added. Throws Error if there is none.
  [[nodiscard]] std::size_t next(Handle* future = nullptr);

 private:
  struct State;
  State* state_;
};

/// Throws Error with this text.
[[noreturn]] WEFT_API void refuse(const char* message);

/// How much of the calling thread's stack is unused.
[[nodiscard]] WEFT_API std::size_t stack_left();

}  // namespace weft::detail
