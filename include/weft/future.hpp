#pragma once

#include <chrono>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include <weft/detail/codec.hpp>

namespace weft {

/// The result of a task, now or later. Copies share the task, and any thread may use them.
/// A future can be an argument of another task, or lie inside any value.
/// When the last copy anywhere is dropped, the result is forgotten, and a task that has not started never does.
template <class T>
class [[nodiscard]] Future {
 public:
  using value_type = T;
  using IsWeftValue = void;  // Internal: not part of the API.

  /// An empty future. It can be assigned to, compared and sent; waiting for it or cancelling it throws Error.
  Future() = default;

  /// Waits for the task and returns its value, or throws its error or that of an input.
  /// Inside a task, the caller's slot serves other tasks while it waits.
  ///
  ///     weft::Future<double> area = client.submit(integrate, 0.0, 1.0);
  ///     std::cout << area.get() << '\n';
  T get() const {  // NOLINT(modernize-use-nodiscard): calling it for the error alone is fine.
    [[maybe_unused]] const detail::Fetched fetched = detail::fetch(handle_.get());
    if constexpr (!std::is_void_v<T>) return detail::decode<T>(fetched);
  }

  /// Waits until the task has finished or failed. It fetches no large value and does not throw the task's error.
  void wait() const { detail::wait(handle_.get()); }

  /// Like `wait`, but gives up after `limit`. True if the task is done.
  template <class Rep, class Period>
  bool wait_for(std::chrono::duration<Rep, Period> limit) const {
    return detail::wait_for(handle_.get(), std::chrono::duration<double>{limit}.count());
  }

  /// True once the task has finished or failed.
  [[nodiscard]] bool done() const { return detail::is_done(handle_.get()); }

  /// True once the task has ended in an error, which `get` would throw. It does not wait.
  [[nodiscard]] bool failed() const { return detail::has_failed(handle_.get()); }

  /// Submits `function(value, arguments...)`, or `function(arguments...)` after a `void` task, to run once this task
  /// has succeeded. It is `Client::submit` with the default options, so it returns at once and errors pass on.
  ///
  ///     weft::Future<double> score = client.submit(load, path).then(align, reference);
  template <class F, class... As>
  [[nodiscard]] auto then(const F& function, As&&... arguments) const;

  /// Stops the task and its children, unless it is done. It and its dependents then give Cancelled.
  void cancel() const { detail::cancel(handle_.get()); }

  /// Calls `callback(future)` once the task has finished or failed, and keeps the task until then. A process runs its
  /// callbacks one at a time, on a thread of their own, so one may call weft but delays the others while it waits.
  /// What it throws is logged. The last Client waits for those that are due, and drops the rest.
  ///
  ///     future.add_done_callback([&total](const weft::Future<int>& done) { total += done.get(); });
  template <class F>
  void add_done_callback(F callback) const {
    struct Bound final : detail::Callback {
      Bound(const Future& own, F&& given) : future{own}, function{std::move(given)} {}
      void run() override { function(future); }
      Future future;
      F function;
    };
    detail::call_when_done(handle_.get(), new Bound{*this, std::move(callback)});
  }

  /// False for an empty future.
  [[nodiscard]] bool valid() const { return handle_.get() != nullptr; }

  /// True for futures of the same task.
  friend bool operator==(const Future& a, const Future& b) { return a.handle_.get() == b.handle_.get(); }

 private:
  friend detail::Access;
  explicit Future(detail::Handle handle) : handle_{std::move(handle)} {}

  void encode(detail::Writer& out) const {
    out(valid());
    if (valid()) out.futures.push_back(handle_);
  }
  void decode(detail::Reader& in) {
    detail::FutureState* state = in.flag() ? in.future() : nullptr;
    if (state != nullptr) detail::retain(state);
    handle_ = detail::Handle{state};
  }

  detail::Handle handle_;
};

namespace detail {

template <class T>
[[nodiscard]] FutureList states_of(const std::vector<Future<T>>& futures) {
  return {futures.data(), futures.size(), [](const void* items, std::size_t index) {
            return Access::handle(static_cast<const Future<T>*>(items)[index]).get();
          }};
}

template <class T>
[[nodiscard]] FutureList states_of(const Future<T>& future) {
  return {&future, 1,
          [](const void* item, std::size_t) { return Access::handle(*static_cast<const Future<T>*>(item)).get(); }};
}

/// What `as_completed` returns. It gives each future once, and keeps none that it has moved past.
template <class T>
class CompletedRange {
 public:
  class Iterator {
   public:
    using value_type = Future<T>;
    using difference_type = std::ptrdiff_t;

    Iterator() = default;
    explicit Iterator(CompletedRange* range) : range_{range} {}
    Future<T>& operator*() const { return range_->current(); }
    Future<T>* operator->() const { return &range_->current(); }
    Iterator& operator++() {
      range_->current();
      range_->current_.reset();
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t) const { return !range_->current_ && range_->completions_.empty(); }

   private:
    CompletedRange* range_ = nullptr;
  };

  explicit CompletedRange(const std::vector<Future<T>>& futures) : completions_{states_of(futures)} {}

  /// Adds to the futures that are still to come. Any thread may call it, before, during or after a loop over the range.
  void add(const Future<T>& future) { completions_.add(states_of(future)); }
  void add(const std::vector<Future<T>>& futures) { completions_.add(states_of(futures)); }

  [[nodiscard]] Iterator begin() { return Iterator{this}; }
  [[nodiscard]] std::default_sentinel_t end() const { return {}; }

 private:
  Future<T>& current() {
    if (current_) return *current_;
    Handle next;
    (void)completions_.next(&next);
    return current_.emplace(Access::future<Future<T>>(next.detach()));
  }

  Completions completions_;
  std::optional<Future<T>> current_;
};

}  // namespace detail

/// Has the tasks run to their end even if their futures are dropped or their client leaves. A failure is logged.
/// A cluster that ends with its client waits for them first.
///
///     weft::fire_and_forget(client.submit(write_report, path));
template <class T>
void fire_and_forget(const std::vector<Future<T>>& futures) {
  detail::fire_and_forget(detail::states_of(futures));
}
template <class T>
void fire_and_forget(const Future<T>& future) {
  detail::fire_and_forget(detail::states_of(future));
}

/// The futures, in the order in which they finish or fail. `add(future)` on the result adds one, even while it is
/// iterated.
///
///     for (const weft::Future<int>& future : weft::as_completed(futures)) total += future.get();
template <class T>
[[nodiscard]] detail::CompletedRange<T> as_completed(
    std::vector<Future<T>>
        futures) {  // NOLINT(performance-unnecessary-value-param): futures that are moved in are let go.
  return detail::CompletedRange<T>{futures};
}

}  // namespace weft
