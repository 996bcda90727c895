#pragma once

#include <string>
#include <vector>

#include <weft/detail/codec.hpp>

namespace weft {

class Gang;

namespace this_task {

/// Throws Error unless the task was submitted with `Client::gang`.
[[nodiscard]] WEFT_API Gang gang();

}  // namespace this_task

/// A member's view of its gang. Use it on the task's own thread. All members must call `barrier` and `all_gather` in
/// the same order, or the gang fails. Both free the task's slots while they wait, and throw once the gang has been
/// stopped.
class WEFT_API Gang {
 public:
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return static_cast<int>(hosts_.size()); }
  /// By rank, the IP address at which the others reach each member's node.
  [[nodiscard]] const std::vector<std::string>& hosts() const& { return hosts_; }
  [[nodiscard]] std::vector<std::string> hosts() && { return std::move(hosts_); }

  /// Returns once every member has called it.
  void barrier() const;

  /// Everybody's value, by rank. It is for addresses and small sums: all together may take 64 MiB, and hold no futures.
  ///
  ///     const std::string address = gang.all_gather(gang.rank() == 0 ? start_server() : std::string{}).front();
  template <class T>
  [[nodiscard]] std::vector<T> all_gather(const T& value) const {
    detail::Writer out;
    out(value);
    std::vector<T> values;
    for (detail::Value& each : exchange(out)) values.push_back(detail::decode<T>({std::move(each), {}}));
    return values;
  }

 private:
  friend Gang this_task::gang();
  Gang(int rank, std::vector<std::string> hosts) : rank_{rank}, hosts_{std::move(hosts)} {}

  [[nodiscard]] std::vector<detail::Value> exchange(detail::Writer& value) const;

  int rank_;
  std::vector<std::string> hosts_;
};

}  // namespace weft
