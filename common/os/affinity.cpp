#include "common/os/affinity.hpp"

#include <sched.h>

#include <algorithm>
#include <cerrno>

namespace weft::detail {

std::vector<int> affinity_of(pid_t thread) {
  // The kernel refuses a set that is smaller than its own.
  for (std::size_t sets = 1; sets <= 64; sets *= 2) {
    std::vector<cpu_set_t> mask(sets);
    const std::size_t bytes = sets * sizeof(cpu_set_t);
    if (::sched_getaffinity(thread, bytes, mask.data()) != 0) {
      if (errno == EINVAL) continue;
      break;
    }
    std::vector<int> ids;
    for (int id = 0; id < static_cast<int>(bytes * 8); ++id) {
      if (CPU_ISSET_S(id, bytes, mask.data())) ids.push_back(id);
    }
    return ids;
  }
  return {};
}

bool set_affinity(const std::vector<int>& cpus, pid_t thread) {
  const int highest = cpus.empty() ? 0 : std::max(std::ranges::max(cpus), 0);
  std::vector<cpu_set_t> mask(static_cast<std::size_t>(highest / CPU_SETSIZE) + 1);
  const std::size_t bytes = mask.size() * sizeof(cpu_set_t);
  for (const int id : cpus) CPU_SET_S(id, bytes, mask.data());
  return ::sched_setaffinity(thread, bytes, mask.data()) == 0;
}

}  // namespace weft::detail
