#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weft/client.hpp>
#include <weft/detail/primitive_operation.hpp>

/// What the classes of <weft/primitives.hpp> have in common.
namespace weft::detail {

/// A copy of a value that the scheduler keeps, with references to the futures inside it.
struct PrimitiveValue {
  template <class T>
  [[nodiscard]] static PrimitiveValue of(const T& object) {
    Writer out;
    if constexpr (ValueCheck<T>::enforce()) detail::write(out, detail::unsliced(object));
    return {out.finish(), std::move(out.futures)};
  }

  template <class T>
  [[nodiscard]] T as() const {
    std::vector<FutureState*> states;
    states.reserve(futures.size());
    for (const Handle& future : futures) states.push_back(future.get());
    return decode<T>({value, states});
  }

  Value value{};
  std::vector<Handle> futures{};
};

/// Whether the two are encoded alike, and contain the same futures.
[[nodiscard]] WEFT_API bool is_same(const PrimitiveValue& a, const PrimitiveValue& b);

/// The name of a primitive, and the connection through which it is used.
class WEFT_API PrimitiveName {
 public:
  static constexpr double no_limit = std::numeric_limits<double>::infinity();

  template <class Rep, class Period>
  [[nodiscard]] static double seconds(std::chrono::duration<Rep, Period> limit) {
    return std::chrono::duration<double>{limit}.count();
  }

  PrimitiveName() = default;
  /// `limit` is a semaphore's count or a queue's capacity, or zero. Throws Error for a name that makes no sense.
  PrimitiveName(const Client& client, PrimitiveKind kind, std::string name, std::uint64_t limit = 0);

  /// Returns `count`, or throws Error if it is not positive.
  [[nodiscard]] static std::uint64_t checked_limit(PrimitiveKind kind, std::integral auto count) {
    if (count < 1) refuse_limit(kind, static_cast<std::int64_t>(count));
    return static_cast<std::uint64_t>(count);
  }

  struct Arguments {
    double seconds = 0;          ///< For how long the operation may wait.
    std::string_view type = {};  ///< Of the items of a queue, or the value of a variable.
    const PrimitiveValue* value = nullptr;
    const PrimitiveValue* expected = nullptr;
  };
  /// Has the scheduler carry the operation out. Returns nothing if it could not within the time, and has had no effect.
  // NOLINTNEXTLINE(modernize-use-nodiscard): many operations cannot fail, and have no answer.
  std::optional<PrimitiveValue> request(PrimitiveOperation operation, const Arguments& arguments) const;

  /// For a lock or a semaphore: ends one of the caller's holds, or gives the latest one's token. Both throw Error if
  /// the caller has none.
  void release() const;
  [[nodiscard]] std::uint64_t token() const;

  [[nodiscard]] const std::string& name() const { return name_; }

  void encode(Writer& out) const { out(kind_, name_, limit_); }
  void decode(Reader& in);

 private:
  [[noreturn]] static void refuse_limit(PrimitiveKind kind, std::int64_t count);
  [[nodiscard]] Session& session() const;

  std::optional<Client> client_;
  PrimitiveKind kind_ = PrimitiveKind::lock;
  std::string name_;
  std::uint64_t limit_ = 0;
};

/// The base of the classes that users see.
class PrimitiveHandle {
 public:
  using IsWeftValue = void;  // Internal: not part of the API.

  [[nodiscard]] const std::string& name() const { return primitive_.name(); }

 protected:
  PrimitiveHandle() = default;
  explicit PrimitiveHandle(PrimitiveName primitive) : primitive_{std::move(primitive)} {}

  [[nodiscard]] const PrimitiveName& primitive() const { return primitive_; }

 private:
  friend Access;

  void encode(Writer& out) const { primitive_.encode(out); }
  void decode(Reader& in) { primitive_.decode(in); }

  PrimitiveName primitive_;
};

/// The members of Lock and Semaphore.
class Lockable : public PrimitiveHandle {
 public:
  /// Waits for a hold, after all that asked earlier. A task frees its slot meanwhile. The hold belongs to the calling
  /// task or, outside a task, to the connection, and ends with that at the latest.
  void lock() const { primitive().request(PrimitiveOperation::acquire, {.seconds = PrimitiveName::no_limit}); }

  /// Takes a hold only if one is free.
  [[nodiscard]] bool try_lock() const { return primitive().request(PrimitiveOperation::acquire, {}).has_value(); }

  /// Like `lock`, but gives up after `limit`. True if the caller has a hold.
  template <class Rep, class Period>
  [[nodiscard]] bool try_lock_for(std::chrono::duration<Rep, Period> limit) const {
    return primitive().request(PrimitiveOperation::acquire, {.seconds = PrimitiveName::seconds(limit)}).has_value();
  }
  template <class Clock, class Duration>
  [[nodiscard]] bool try_lock_until(std::chrono::time_point<Clock, Duration> deadline) const {
    return try_lock_for(deadline - Clock::now());
  }

  /// Ends a hold, without waiting. Throws Error if the caller has none.
  void unlock() const { primitive().release(); }

  /// A number that is higher for each later hold in the cluster. With it, a store outside weft can refuse a holder that
  /// has been frozen and dropped. Throws Error if the caller has no hold.
  [[nodiscard]] std::uint64_t fencing_token() const { return primitive().token(); }

 protected:
  Lockable() = default;
  explicit Lockable(PrimitiveName primitive) : PrimitiveHandle{std::move(primitive)} {}
};

}  // namespace weft::detail
