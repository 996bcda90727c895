#include "common/os/cgroup.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/number.hpp"
#include "common/base/text.hpp"
#include "common/os/system_files.hpp"

namespace weft::detail {
namespace {

bool lists(std::string_view list, std::string_view item) {
  const std::vector<std::string> items = split(list, ',');
  return std::find(items.begin(), items.end(), item) != items.end();
}

/// Our group's path, from lines of "id:controllers:path". v2's line has no controllers.
std::optional<std::string> group_path(const std::vector<std::string>& memberships, std::string_view controller) {
  for (const std::string& line : memberships) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string_view controllers = std::string_view{line}.substr(first + 1, second - first - 1);
    if (controller.empty() ? controllers.empty() : lists(controllers, controller)) return line.substr(second + 1);
  }
  return std::nullopt;
}

void tighten(std::optional<Cgroups::Limit>& limit, std::optional<std::uint64_t> amount, const std::string& file) {
  if (amount && *amount > 0 && (!limit || *amount < limit->amount)) limit = {*amount, file};
}

std::optional<std::uint64_t> number_in(const std::string& file) {
  return leading_integer<std::uint64_t>(read_system_file(file));
}

std::optional<std::uint64_t> cpus_for(std::optional<std::uint64_t> quota, std::optional<std::uint64_t> period) {
  if (!quota || !period || *period == 0) return std::nullopt;
  return (*quota + *period - 1) / *period;
}

}  // namespace

Cgroups::Cgroups(const std::filesystem::path& root) : root_{root.string()} {
  if (root_.ends_with('/')) root_.pop_back();
  memberships_ = split(read_system_file(root_ + "/proc/self/cgroup"), '\n');
  for (const std::string& line : split(read_system_file(root_ + "/proc/self/mountinfo"), '\n')) {
    if (line.find(" - cgroup") == std::string::npos) continue;
    if (auto fields = split(line, ' '); fields.size() >= 10) mounts_.push_back(std::move(fields));
  }
}

std::vector<std::string> Cgroups::folders(std::string_view controller) const {
  std::optional<std::string> path = group_path(memberships_, controller);
  if (!path) return {};

  std::string top = controller.empty() ? "/sys/fs/cgroup" : fmt::format("/sys/fs/cgroup/{}", controller);
  for (const std::vector<std::string>& mount : mounts_) {
    const bool v2 = mount[mount.size() - 3] == "cgroup2";
    if (controller.empty() ? !v2 : v2 || !lists(mount.back(), controller)) continue;
    // A container mounts only its own part of the tree, while the path still starts from the host's root.
    const std::string& part = mount[3];
    if (part != "/" && (*path + '/').starts_with(part + '/')) path->erase(0, part.size());
    top = mount[4];
    break;
  }

  std::vector<std::string> result{root_ + top};
  for (const std::string& name : split(*path, '/')) result.push_back(fmt::format("{}/{}", result.back(), name));
  std::reverse(result.begin(), result.end());
  return result;
}

std::optional<Cgroups::Limit> Cgroups::memory_limit() const {
  std::optional<Limit> limit;
  const auto consider = [&](const std::string& file) { tighten(limit, number_in(file), file); };
  const std::vector<std::string> v1 = folders("memory");
  for (const std::string& folder : v1) consider(folder + "/memory.limit_in_bytes");
  if (!v1.empty()) {
    // This covers parents that a container cannot see.
    const std::string file = v1.front() + "/memory.stat";
    tighten(limit, keyed_number(read_system_file(file), "hierarchical_memory_limit"), file);
  }
  for (const std::string& folder : folders("")) {
    consider(folder + "/memory.max");
    consider(folder + "/memory.high");
  }
  return limit;
}

std::optional<Cgroups::Limit> Cgroups::cpu_quota() const {
  std::optional<Limit> limit;
  for (const std::string& folder : folders("cpu")) {
    const std::string file = folder + "/cpu.cfs_quota_us";
    if (const auto quota = number_in(file)) {
      tighten(limit, cpus_for(quota, number_in(folder + "/cpu.cfs_period_us")), file);
    }
  }
  for (const std::string& folder : folders("")) {
    const std::string file = folder + "/cpu.max";
    const std::vector<std::string> words = split(read_system_file(file), ' ');
    if (words.size() != 2) continue;
    tighten(limit, cpus_for(whole_integer<std::uint64_t>(words[0]), whole_integer<std::uint64_t>(words[1])), file);
  }
  return limit;
}

std::optional<std::uint64_t> Cgroups::oom_kills() const {
  for (const auto& [controller, file] : {std::pair{"memory", "/memory.oom_control"}, {"", "/memory.events"}}) {
    for (const std::string& folder : folders(controller)) {
      if (const auto count = keyed_number(read_system_file(folder + file), "oom_kill")) return count;
    }
  }
  return std::nullopt;
}

}  // namespace weft::detail
