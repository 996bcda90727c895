#pragma once

#include <memory>
#include <optional>
#include <stdexcept>
#include <typeinfo>

#include <weft/detail/export.hpp>

namespace weft {

namespace detail {
struct Failure;
struct FailureAccess;
}  // namespace detail

/// The base of everything that weft throws. `what()` names the cause, the evidence and the fix.
/// An error of a task also reaches the tasks that depend on it, and a parent that does not catch it, with its type.
class WEFT_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The task threw an exception. If that had a nested one, `std::rethrow_if_nested` throws it, as a weft error too.
class WEFT_API TaskFailed : public Error {
 public:
  using Error::Error;

  /// A copy of what the task threw, if that is an `E` or derives from it, or else of its outermost cause that is.
  /// `E` must be registered with WEFT_EXCEPTION.
  ///
  ///     if (const std::optional<ParseError> error = failure.as<ParseError>()) std::cerr << error->line << '\n';
  template <class E>
  [[nodiscard]] std::optional<E> as() const {
    std::optional<E> copy;
    load(typeid(E), &copy);
    return copy;
  }

 private:
  friend detail::FailureAccess;
  void load(const std::type_info& type, void* optional) const;

  std::shared_ptr<const detail::Failure> failure_;
};

/// The task killed its process, on every try.
class WEFT_API TaskCrashed : public Error {
 public:
  using Error::Error;
};

/// The task, one of its inputs or one of its parents was cancelled.
class WEFT_API Cancelled : public Error {
 public:
  using Error::Error;
};

/// A task ran past its `timeout`, or a wait past its limit.
class WEFT_API TimedOut : public Error {
 public:
  using Error::Error;
};

/// The task can never go on: no worker has what it needs, or it waits in a cycle.
class WEFT_API Unschedulable : public Error {
 public:
  using Error::Error;
};

/// Every copy of a value is gone, and it cannot be computed again.
class WEFT_API DataLost : public Error {
 public:
  using Error::Error;
};

/// The object of an actor is gone, so the call has not run, or has not been seen to end. `what()` gives the cause.
class WEFT_API ActorLost : public Error {
 public:
  using Error::Error;
};

/// The scheduler cannot be reached, refused the connection, or has ended.
class WEFT_API ConnectionLost : public Error {
 public:
  using Error::Error;
};

}  // namespace weft
