#include "common/os/thread_group.hpp"

#include <sys/prctl.h>

#include <array>
#include <atomic>

#include "common/base/number.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t max_name_length = 15;

std::atomic<unsigned> last_group{0};

}  // namespace

ThreadGroup new_thread_group() { return ThreadGroup{++last_group}; }

std::string thread_name(std::string_view base, ThreadGroup group) {
  const std::string suffix = group == ThreadGroup::none ? "" : "/" + std::to_string(static_cast<unsigned>(group));
  return std::string{base.substr(0, max_name_length - suffix.size())} + suffix;
}

ThreadGroup own_thread_group() {
  if (last_group.load(std::memory_order_relaxed) == 0) return ThreadGroup::none;
  std::array<char, max_name_length + 1> buffer{};
  ::prctl(PR_GET_NAME, buffer.data());
  const std::string_view name{buffer.data()};
  const std::size_t slash = name.rfind('/');
  if (!name.starts_with("weft-") || slash == std::string_view::npos) return ThreadGroup::none;
  return ThreadGroup{whole_integer<unsigned>(name.substr(slash + 1)).value_or(0)};
}

}  // namespace weft::detail
