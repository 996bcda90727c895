#pragma once

#include <cstddef>
#include <initializer_list>
#include <vector>

#include <weft/client.hpp>

namespace weft {

namespace detail {

/// "weft::when_all<int>", from the __PRETTY_FUNCTION__ of a template on T. The text lasts as long as the process.
[[nodiscard]] WEFT_API const char* when_all_name(const char* signature) noexcept;

/// The task of `when_all`. Unlike a lambda it has a name, so the keys of durable tasks that use it outlast a rebuild.
template <class T>
struct WhenAll {
  static std::vector<T> collect(std::vector<T> values) { return values; }
  static const char* name() noexcept { return when_all_name(__PRETTY_FUNCTION__); }
  static inline const bool registered = register_function("weft/when.hpp", name(), Registrant{&collect});
};

}  // namespace detail

/// A future of all the values, in order, or a `Future<void>` for `void` tasks. It fails as soon as one of them does.
///
///     weft::Future<double> best = weft::when_all(scores).then(largest);
template <class T>
[[nodiscard]] auto when_all(const std::vector<Future<T>>& futures) {
  if constexpr (std::is_void_v<T>) {
    return detail::Access::future<Future<void>>(detail::all_of(detail::states_of(futures)));
  } else {
    (void)detail::WhenAll<T>::registered;  // Naming it registers the task before `main`, in every process.
    const Client client = detail::client_of(detail::states_of(futures));
    return futures.empty() ? client.scatter(std::vector<T>{}) : client.submit(&detail::WhenAll<T>::collect, futures);
  }
}
template <class T>
[[nodiscard]] auto when_all(std::initializer_list<Future<T>> futures) {
  return when_all(std::vector<Future<T>>{futures});
}

/// A future of the index of the first to end, whether it succeeds, fails or is cancelled. It moves no value and stops
/// no task. Throws Error for an empty list.
///
///     const Plan plan = searches[weft::when_any(searches).get()].get();
template <class T>
[[nodiscard]] Future<std::size_t> when_any(const std::vector<Future<T>>& futures) {
  return detail::Access::future<Future<std::size_t>>(detail::first_of(detail::states_of(futures)));
}
template <class T>
[[nodiscard]] Future<std::size_t> when_any(std::initializer_list<Future<T>> futures) {
  return when_any(std::vector<Future<T>>{futures});
}

}  // namespace weft
