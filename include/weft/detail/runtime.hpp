#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include <weft/detail/bytes.hpp>
#include <weft/detail/export.hpp>

/// What the templates of the public headers call in libweft.
namespace weft::detail {

/// This process's record of one task and its outcome.
struct Cell;

WEFT_API void retain(Cell* cell) noexcept;
WEFT_API void release(Cell* cell) noexcept;

/// A counted reference to a cell.
class Handle {
 public:
  Handle() = default;
  /// Takes over a reference that the caller holds.
  explicit Handle(Cell* cell) : cell_{cell} {}
  Handle(const Handle& other) noexcept : cell_{other.cell_} {
    if (cell_ != nullptr) retain(cell_);
  }
  Handle(Handle&& other) noexcept : cell_{other.detach()} {}
  Handle& operator=(Handle other) noexcept {
    std::swap(cell_, other.cell_);
    return *this;
  }
  ~Handle() {
    if (cell_ != nullptr) release(cell_);
  }

  [[nodiscard]] Cell* get() const { return cell_; }
  [[nodiscard]] Cell* detach() noexcept { return std::exchange(cell_, nullptr); }

 private:
  Cell* cell_ = nullptr;
};

/// The cells of a sequence of futures, whatever their type.
struct Cells {
  const void* items;
  std::size_t count;
  Cell* (*at)(const void* items, std::size_t index);

  [[nodiscard]] Cell* operator[](std::size_t index) const { return at(items, index); }
};

/// A finished task's value. The futures inside it are valid while its cell is held.
struct Fetched {
  Value value;
  std::span<Cell* const> futures;
};

// Each of these throws Error for a null cell, which is an empty future.
[[nodiscard]] WEFT_API Fetched fetch(Cell* cell);
/// The value of an input of the running task, which is there already.
[[nodiscard]] WEFT_API Fetched input_value(Cell* cell);
/// Runs here those that can be, and starts to bring the values of the rest.
WEFT_API void prefetch(Cells cells);
WEFT_API void wait(Cell* cell);
[[nodiscard]] WEFT_API bool wait_for(Cell* cell, double seconds);
[[nodiscard]] WEFT_API bool is_done(Cell* cell);
[[nodiscard]] WEFT_API bool has_failed(Cell* cell);
WEFT_API void cancel(Cell* cell);
WEFT_API void replicate(Cell* cell, int copies);
WEFT_API void fire_and_forget(Cells cells);

// The caller gets a reference to the cell of each of these. Neither moves a value.
/// Succeeds once all have, or fails as the first of them that fails.
[[nodiscard]] WEFT_API Cell* all_of(Cells cells);
/// Its value is the position of the first to end.
[[nodiscard]] WEFT_API Cell* first_of(Cells cells);

class Callback {
 public:
  virtual ~Callback() = default;
  virtual void run() = 0;
};
/// Takes over the callback, which must hold the cell.
WEFT_API void call_when_done(Cell* cell, Callback* callback);

/// Hands out cells in the order in which they finish. Any thread may add one, while one thread takes them.
class WEFT_API Completions {
 public:
  explicit Completions(Cells cells);
  Completions(Completions&& other) noexcept : state_{std::exchange(other.state_, nullptr)} {}
  Completions& operator=(Completions&&) = delete;
  ~Completions();

  void add(Cells cells);
  /// Whether all have been taken.
  [[nodiscard]] bool empty() const;
  /// Waits for the next one, and returns its position among all that were added. Throws Error if there is none.
  [[nodiscard]] std::size_t next(Handle* cell = nullptr);

 private:
  struct State;
  State* state_;
};

/// Throws Error with this text.
[[noreturn]] WEFT_API void refuse(const char* message);

/// How much of the calling thread's stack is unused.
[[nodiscard]] WEFT_API std::size_t stack_left();

}  // namespace weft::detail
