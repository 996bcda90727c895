#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include <weft/detail/primitive.hpp>

/// Locks, semaphores, events, queues and variables. Their state is in the scheduler, and all handles of one class that
/// have the same name share it. Any thread may use a handle, and it can be an argument of a task or lie inside any
/// value. A task that has to wait frees its slot, and throws once it is stopped. Waiters are served in order.
namespace weft {

/// A mutex of the whole cluster. It is not recursive.
///
///     weft::Lock lock{client, "results.csv"};
///     const std::lock_guard guard{lock};
class Lock : public detail::Lockable {
 public:
  /// An empty handle, to assign to.
  Lock() = default;
  Lock(const Client& client, std::string name)
      : Lockable{detail::PrimitiveName{client, detail::PrimitiveKind::lock, std::move(name)}} {}
};

/// Like a Lock, but with up to `count` holds at a time. All that use the name must give the same count.
class Semaphore : public detail::Lockable {
 public:
  /// An empty handle, to assign to.
  Semaphore() = default;
  Semaphore(const Client& client, std::string name, std::integral auto count)
      : Lockable{detail::PrimitiveName{client, detail::PrimitiveKind::semaphore, std::move(name),
                                       detail::PrimitiveName::checked_limit(detail::PrimitiveKind::semaphore, count)}} {
  }
};

/// A flag that can be waited for. It starts out clear.
class Event : public detail::PrimitiveHandle {
 public:
  /// An empty handle, to assign to.
  Event() = default;
  Event(const Client& client, std::string name)
      : PrimitiveHandle{detail::PrimitiveName{client, detail::PrimitiveKind::event, std::move(name)}} {}

  /// Wakes all that wait, even if `clear` follows at once.
  void set() const { primitive().request(detail::PrimitiveOperation::put, {}); }
  void clear() const { primitive().request(detail::PrimitiveOperation::clear, {}); }
  [[nodiscard]] bool is_set() const { return wait_for(std::chrono::seconds{0}); }

  /// Returns once the event is set.
  void wait() const {
    primitive().request(detail::PrimitiveOperation::get, {.seconds = detail::PrimitiveName::no_limit});
  }

  /// Like `wait`, but gives up after `limit`. True if the event is set.
  template <class Rep, class Period>
  bool wait_for(std::chrono::duration<Rep, Period> limit) const {
    return primitive()
        .request(detail::PrimitiveOperation::get, {.seconds = detail::PrimitiveName::seconds(limit)})
        .has_value();
  }
};

/// A bounded queue, first in and first out. Each item goes to one `get`. Futures inside items keep their values alive.
template <class T>
class Queue : public detail::PrimitiveHandle {
 public:
  /// An empty handle, to assign to.
  Queue() = default;

  /// The queue holds up to a million items, unless another handle has given it a capacity.
  Queue(const Client& client, std::string name)
      : PrimitiveHandle{detail::PrimitiveName{client, detail::PrimitiveKind::queue, std::move(name)}} {}

  /// Gives the queue a capacity in items. Throws Error if it has another one already.
  Queue(const Client& client, std::string name, std::integral auto capacity)
      : PrimitiveHandle{
            detail::PrimitiveName{client, detail::PrimitiveKind::queue, std::move(name),
                                  detail::PrimitiveName::checked_limit(detail::PrimitiveKind::queue, capacity)}} {
    static_cast<void>(size());
  }

  /// Adds a copy of the item, and waits for room if the queue is full.
  void put(const T& item) const { put_within(item, detail::PrimitiveName::no_limit); }

  /// Like `put`, but gives up after `limit`. True if the item was added.
  template <class Rep, class Period>
  [[nodiscard]] bool put_for(const T& item, std::chrono::duration<Rep, Period> limit) const {
    return put_within(item, detail::PrimitiveName::seconds(limit));
  }

  /// Takes the oldest item, and waits for one if the queue is empty.
  T get() const { return *get_within(detail::PrimitiveName::no_limit); }  // NOLINT(modernize-use-nodiscard)

  /// Like `get`, but gives nothing after `limit`.
  template <class Rep, class Period>
  [[nodiscard]] std::optional<T> get_for(std::chrono::duration<Rep, Period> limit) const {
    return get_within(detail::PrimitiveName::seconds(limit));
  }

  [[nodiscard]] std::size_t size() const {
    return primitive().request(detail::PrimitiveOperation::size, {.type = type})->template as<std::uint64_t>();
  }

 private:
  static constexpr std::string_view type = detail::type_name<T>();

  bool put_within(const T& item, double seconds) const {  // NOLINT(modernize-use-nodiscard)
    const auto value = detail::PrimitiveValue::of(item);
    return primitive().request(detail::PrimitiveOperation::put, {seconds, type, &value}).has_value();
  }

  [[nodiscard]] std::optional<T> get_within(double seconds) const {
    const auto item = primitive().request(detail::PrimitiveOperation::get, {seconds, type});
    return item ? std::optional<T>{std::in_place, item->template as<T>()} : std::nullopt;
  }
};

/// One value that all can read and replace. It starts out unset. Futures inside the value keep theirs alive.
template <class T>
class Variable : public detail::PrimitiveHandle {
 public:
  /// An empty handle, to assign to.
  Variable() = default;
  Variable(const Client& client, std::string name)
      : PrimitiveHandle{detail::PrimitiveName{client, detail::PrimitiveKind::variable, std::move(name)}} {}

  void set(const T& value) const {
    const auto encoded = detail::PrimitiveValue::of(value);
    primitive().request(detail::PrimitiveOperation::put, {.type = type, .value = &encoded});
  }

  /// Unsets the variable, which frees its value.
  void reset() const { primitive().request(detail::PrimitiveOperation::clear, {.type = type}); }

  /// The value. It waits until the variable is set.
  [[nodiscard]] T get() const { return *get_within(detail::PrimitiveName::no_limit); }

  /// Like `get`, but gives nothing after `limit`.
  template <class Rep, class Period>
  [[nodiscard]] std::optional<T> get_for(std::chrono::duration<Rep, Period> limit) const {
    return get_within(detail::PrimitiveName::seconds(limit));
  }

  /// In one step, sets the variable to `desired` if its value is `expected`, and returns whether so. Like std::atomic,
  /// it compares encodings and not with `==`, and otherwise writes the value to `expected` unless that is const or a
  /// temporary. An unset variable gives false.
  ///
  ///     for (double seen = best.get(); found < seen && !best.compare_exchange(seen, found);) continue;
  bool compare_exchange(const T& expected, const T& desired) const {  // NOLINT(modernize-use-nodiscard)
    std::optional<T> seen;
    return exchange(expected, desired, seen);
  }
  bool compare_exchange(T& expected, const T& desired) const requires std::is_move_assignable_v<T> {
    std::optional<T> seen;
    if (exchange(expected, desired, seen)) return true;
    if (seen) expected = std::move(*seen);
    return false;
  }

 private:
  static constexpr std::string_view type = detail::type_name<T>();

  [[nodiscard]] std::optional<T> get_within(double seconds) const {
    const auto value = primitive().request(detail::PrimitiveOperation::get, {seconds, type});
    return value ? std::optional<T>{std::in_place, value->template as<T>()} : std::nullopt;
  }

  bool exchange(const T& expected, const T& desired, std::optional<T>& seen) const {
    const auto wanted = detail::PrimitiveValue::of(expected);
    const auto next = detail::PrimitiveValue::of(desired);
    for (detail::PrimitiveValue compared = wanted;;) {
      auto before = primitive().request(detail::PrimitiveOperation::exchange, {0, type, &next, &compared});
      if (!before) return false;
      if (detail::is_same(*before, compared)) return true;
      // What `get` has given may be encoded otherwise than it was stored, as a hash table is.
      if (!detail::is_same(detail::PrimitiveValue::of(seen.emplace(before->template as<T>())), wanted)) return false;
      compared = std::move(*before);
    }
  }
};

}  // namespace weft
