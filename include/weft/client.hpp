#pragma once

#include <chrono>
#include <initializer_list>
#include <iterator>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <weft/detail/function.hpp>
#include <weft/future.hpp>
#include <weft/options.hpp>

namespace weft {

template <class T>
class Actor;

namespace detail {
class Session;
struct SubmitOptions;

/// What `Client::setup` passes on for an argument: the value of a future, and anything else as it is.
template <class A>
decltype(auto) value_for_setup(A&& argument) {
  using Plain = std::remove_cvref_t<A>;
  if constexpr (is_instance<Plain, Future>) {
    return argument.get();
  } else if constexpr (requires {
                         requires is_instance<Plain, std::vector> && is_instance<typename Plain::value_type, Future>;
                       }) {
    std::vector<typename Plain::value_type::value_type> values;
    for (const auto& future : argument) values.push_back(future.get());
    return values;
  } else {
    return std::forward<A>(argument);
  }
}
}  // namespace detail

struct WorkerInfo {
  std::string name;
  std::string host;
  int pid = 0;       ///< The process that runs the worker's tasks.
  int nthreads = 0;  ///< The worker's slots.
};

/// A connection to a cluster, which copies share and any thread may use. With the last copy its unfinished tasks are
/// cancelled, and a cluster that `init` started ends. Calls that wait throw ConnectionLost if the scheduler is gone.
class WEFT_API Client {
 public:
  /// Runs `function(arguments...)` on a worker. It returns at once, unless the connection is backed up. `function` is a
  /// function or a member function that is registered with WEFT_TASK, a lambda without captures, or a function object
  /// whose members are values. A member function takes its object as the first argument. Throws Error for a function
  /// that is not registered, and for another connection's future.
  ///
  /// A `Future<T>` may stand for a parameter `T`, and a `std::vector<Future<T>>` for a `std::vector<T>`: the task
  /// starts once they are ready. A function that returns `Future<T>` gives a `Future<T>`.
  ///
  ///     weft::Future<int> sum = client.submit(add, client.submit(inc, 1), 10);
  template <class F, class... As>
  [[nodiscard]] auto submit(const F& function, As&&... arguments) const {
    using Signature = detail::SignatureFor<F, As...>;
    detail::FutureState* state = nullptr;
    if constexpr (Signature::template accepts<As...>()) {
      detail::Writer out;
      detail::write_callee(out, function);
      Signature::write_all(out, std::forward<As>(arguments)...);
      state = start(detail::function_for<Signature, std::decay_t<F>>(function), out);
    }
    return detail::Access::future<Future<typename Signature::Result>>(state);
  }

  /// Submits `function(element, arguments...)` for each element, as `submit` does. The futures are in the same order.
  template <class F, class Range, class... As>
  [[nodiscard]] auto map(const F& function, Range&& range, const As&... arguments) const {
    using Element = decltype(*std::begin(range));
    using Signature = detail::SignatureFor<F, Element, const As&...>;
    using Result = Future<typename Signature::Result>;
    std::vector<Result> futures;
    if constexpr (Signature::template accepts<Element, const As&...>()) {
      const detail::Function& registered = detail::function_for<Signature, std::decay_t<F>>(function);
      if constexpr (requires { std::size(range); }) futures.reserve(static_cast<std::size_t>(std::size(range)));
      detail::Writer shared;
      detail::write_callee(shared, function);
      Signature::write_others(shared, arguments...);
      for (auto&& element : range) {
        detail::Writer out;
        if constexpr (sizeof...(As) > 0 || detail::HasState<F>) out.continue_from(shared);
        Signature::write_first(out, std::forward<decltype(element)>(element));
        out.map_position = static_cast<std::uint32_t>(futures.size() + 1);
        futures.push_back(detail::Access::future<Result>(start(registered, out)));
      }
    }
    return futures;
  }
  template <class F, class T, class... As>
  [[nodiscard]] auto map(const F& function, std::initializer_list<T> range, const As&... arguments) const {
    return map(function, std::span<const T>{range.begin(), range.size()}, arguments...);
  }

  /// Like `map`, but the tasks start together on distinct workers, and succeed, fail and are tried again as one.
  /// Each finds its rank, which is its element's position, and the others in `this_task::gang()`.
  ///
  ///     std::vector<weft::Future<Model>> models = client.with({.gpus = 1}).gang(train, shards, rounds);
  template <class F, class Range, class... As>
  [[nodiscard]] auto gang(const F& function, Range&& range, const As&... arguments) const {
    const auto size = static_cast<std::size_t>(std::ranges::distance(range));
    return in_gang(size).map(function, std::forward<Range>(range), arguments...);
  }
  template <class F, class T, class... As>
  [[nodiscard]] auto gang(const F& function, std::initializer_list<T> range, const As&... arguments) const {
    return in_gang(range.size()).map(function, range, arguments...);
  }

  /// Builds a `T(arguments...)` on a worker, and returns its handle at once. A future among the arguments stands for
  /// its value. What this client's options reserve stays reserved for as long as the object lives. It is defined in
  /// <weft/actor.hpp>.
  ///
  ///     weft::Actor<Model> model = client.with({.gpus = 1}).actor<Model>("weights.bin");
  template <class T, class... As>
  [[nodiscard]] Actor<T> actor(As&&... arguments) const;

  /// The values of the futures, in order, or nothing for `void`. Throws the error of the first that failed.
  template <class T>
  auto gather(const std::vector<Future<T>>& futures) const {
    detail::prefetch(detail::states_of(futures));
    if constexpr (std::is_void_v<T>) {
      for (const Future<T>& future : futures) future.get();
    } else {
      std::vector<T> values;
      values.reserve(futures.size());
      for (const Future<T>& future : futures) values.push_back(future.get());
      return values;
    }
  }
  template <class T>
  auto gather(std::initializer_list<Future<T>> futures) const {
    return gather(std::vector<Future<T>>{futures});
  }

  /// Puts a value on a worker, to be the input of many tasks. If that worker is lost, weft sends the
  /// value again.
  template <class T>
  [[nodiscard]] Future<std::remove_cvref_t<T>> scatter(T&& value) const {
    detail::Writer out;
    detail::write_value(out, std::forward<T>(value));
    return detail::Access::future<Future<std::remove_cvref_t<T>>>(put(out));
  }
  template <std::size_t N>
  [[nodiscard]] Future<std::string> scatter(const char (&text)[N]) const {
    return scatter(std::string{text});
  }

  /// Waits until the value lies on `copies` workers, or on all if there are fewer, on different hosts where it can.
  /// Copies that are lost later are made again. Throws the task's error.
  template <class T>
  void replicate(const Future<T>& future, int copies = 2) const {
    detail::replicate(detail::Access::handle(future).get(), copies);
  }

  /// Runs `function(arguments...)` on every worker, busy or not. Returns the results by name, or throws as `gather`.
  template <class F, class... As>
  auto run(const F& function, const As&... arguments) const {
    using Result = typename detail::SignatureFor<F, const As&...>::Result;
    std::map<std::string, Future<Result>> futures;
    for (const WorkerInfo& worker : workers()) futures[worker.name] = beside(worker).submit(function, arguments...);
    if constexpr (std::is_void_v<Result>) {
      for (const auto& entry : futures) entry.second.get();
    } else {
      std::map<std::string, Result> results;
      for (const auto& [name, future] : futures) results.emplace(name, future.get());
      return results;
    }
  }

  /// A client on the same connection whose tasks get these options, on top of this client's.
  /// Throws Error for an option that makes no sense.
  ///
  ///     client.with({.retries = 2, .memory = 4'000'000'000}).submit(align, sample);
  [[nodiscard]] Client with(const TaskOptions& options) const;

  /// A client on the same connection whose tasks start only once these have succeeded, and otherwise fail with their
  /// error. Their values stay where they are. It has this client's options, and waits for what this one waits for.
  ///
  ///     client.after(writes).submit(publish, folder);
  template <class T>
  [[nodiscard]] Client after(const std::vector<Future<T>>& futures) const {
    if (futures.empty()) return *this;
    return after_task(detail::Handle{detail::all_of(detail::states_of(futures))});
  }
  template <class T>
  [[nodiscard]] Client after(std::initializer_list<Future<T>> futures) const {
    return after(std::vector<Future<T>>{futures});
  }
  template <class T>
  [[nodiscard]] Client after(const Future<T>& future) const {
    if constexpr (std::is_void_v<T>)
      return after_task(detail::Access::handle(future));
    else
      return after({future});
  }

  /// Runs `function(arguments...)` once on every worker, present or to come, before that runs a task which this
  /// connection submits from now on, or a child of one. It returns at once, unless it has to wait for a future among
  /// the arguments. Where the function throws or crashes, those tasks fail with its error. Throws Error inside a task.
  ///
  ///     client.setup(load_table, "table.bin");
  template <class F, class... As>
  void setup(const F& function, As&&... arguments) const {
    (void)for_setup().submit(function, detail::value_for_setup(std::forward<As>(arguments))...);
  }

  /// The options that `with` has been given.
  [[nodiscard]] TaskOptions options() const;

  /// The workers that have joined, sorted by name.
  [[nodiscard]] std::vector<WorkerInfo> workers() const;

  /// Throws TimedOut, with what is known of the missing workers, if fewer than `count` have joined by then.
  void wait_for_workers(std::size_t count, std::chrono::duration<double> timeout) const;

  /// The cluster's state as JSON, as `weft status --json` prints it.
  [[nodiscard]] std::string scheduler_info() const;

  /// The dashboard's address at your end of the tunnel that `scheduler_info` gives as `ssh_command`, with a key that
  /// allows only looking. Empty if the dashboard is off.
  [[nodiscard]] std::string dashboard_link() const;

 private:
  friend detail::Session;
  explicit Client(std::shared_ptr<detail::Session> session) : session_{std::move(session)} {}

  [[nodiscard]] detail::Session& session() const;
  [[nodiscard]] detail::FutureState* start(const detail::Function& function, detail::Writer& arguments) const;
  [[nodiscard]] detail::FutureState* put(detail::Writer& value) const;
  /// A client whose tasks run on this worker at once, without a slot.
  [[nodiscard]] Client beside(const WorkerInfo& worker) const;
  /// A client whose tasks wait for this task. It must be a `void` task, since it becomes an input of each of them.
  [[nodiscard]] Client after_task(detail::Handle task) const;
  /// A client whose `submit` adds a setup, and gives an empty future.
  [[nodiscard]] Client for_setup() const;
  [[nodiscard]] Client with_submit_options(detail::SubmitOptions submit_options) const;
  /// A client whose next task is an actor.
  [[nodiscard]] Client for_actor(bool can_move) const;
  /// A client whose next `size` tasks are one gang.
  [[nodiscard]] Client in_gang(std::size_t size) const;

  std::shared_ptr<detail::Session> session_;
  std::shared_ptr<const detail::SubmitOptions> submit_options_;
};

namespace detail {
/// A client of the futures' connection or, if the list is empty, of this process's latest. Throws Error for an empty
/// future.
[[nodiscard]] WEFT_API Client client_of(FutureList futures);
}  // namespace detail

template <class T>
template <class F, class... As>
auto Future<T>::then(const F& function, As&&... arguments) const {
  const Client client = detail::client_of(detail::states_of(*this));
  if constexpr (std::is_void_v<T>)
    return client.after(*this).submit(function, std::forward<As>(arguments)...);
  else
    return client.submit(function, *this, std::forward<As>(arguments)...);
}

/// Starts a cluster, or connects to one: see "Starting" in docs/api.md for which. It comes first in `main`, and leaves
/// the program's arguments alone. In a process that weft started as a worker, it serves tasks and never returns. So
/// code before it runs in every worker, and globals that are set after it never reach them: use `Client::setup` for
/// those. Throws Error for a bad setting and ConnectionLost for no scheduler. If its own cluster cannot start, it
/// exits 1.
[[nodiscard]] WEFT_API Client init(int argc, const char* const* argv, const Options& options = {});

}  // namespace weft
