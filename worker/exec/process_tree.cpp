#include "worker/exec/process_tree.hpp"

#include <dirent.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "common/base/number.hpp"
#include "common/memory/pages.hpp"
#include "common/os/system_files.hpp"

namespace weft::detail::exec {
namespace {

// A smaller process is counted by its resident size, which is much cheaper to read than its PSS.
constexpr std::uint64_t min_bytes_for_pss = std::uint64_t{16} << 20;

std::vector<pid_t> numbers_in(const std::string& path) {
  std::vector<pid_t> numbers;
  DIR* folder = ::opendir(path.c_str());
  if (folder == nullptr) return numbers;
  while (const dirent* entry = ::readdir(folder)) {
    if (const auto number = whole_integer<pid_t>(entry->d_name)) numbers.push_back(*number);
  }
  ::closedir(folder);
  return numbers;
}

struct ProcessIds {
  pid_t parent = 0;
  pid_t group = 0;
  pid_t session = 0;
};

ProcessIds ids_of(pid_t pid) {
  // The ids follow the program's name, which may itself contain spaces and brackets.
  const std::string line = read_system_file(fmt::format("/proc/{}/stat", pid));
  ProcessIds ids;
  char state = 0;
  std::istringstream{line.substr(line.rfind(')') + 1)} >> state >> ids.parent >> ids.group >> ids.session;
  return ids;
}

void add_listed_children(pid_t parent, std::vector<pid_t>& found) {
  for (const pid_t thread : numbers_in(fmt::format("/proc/{}/task", parent))) {
    std::istringstream list{read_system_file(fmt::format("/proc/{}/task/{}/children", parent, thread))};
    for (pid_t child = 0; list >> child;) found.push_back(child);
  }
}

// Returns the process's proportional set size (PSS), which divides each shared page among its users, or `resident` if
// that is unknown. The kernel walks the page tables to compute it.
std::uint64_t proportional_bytes(pid_t pid, std::uint64_t resident) {
  const std::string text = read_system_file(fmt::format("/proc/{}/smaps_rollup", pid));
  if (const auto kibibytes = keyed_number(text, "Pss_Anon:")) return *kibibytes << 10;
  const auto with_files = keyed_number(text, "Pss:");
  return with_files ? std::min(resident, *with_files << 10) : resident;
}

}  // namespace

std::vector<pid_t> descendants_of(pid_t root) {
  if (::access(fmt::format("/proc/{0}/task/{0}/children", root).c_str(), R_OK) != 0)
    return descendants_by_parents(root);
  std::vector<pid_t> found{root};
  for (std::size_t next = 0; next < found.size(); ++next) add_listed_children(found[next], found);
  return {found.begin() + 1, found.end()};
}

std::vector<pid_t> descendants_by_parents(pid_t root) {
  std::multimap<pid_t, pid_t> by_parent;
  for (const pid_t pid : numbers_in("/proc")) by_parent.emplace(ids_of(pid).parent, pid);
  std::vector<pid_t> found{root};
  for (std::size_t next = 0; next < found.size(); ++next) {
    while (const auto child = by_parent.extract(found[next])) found.push_back(child.mapped());
  }
  return {found.begin() + 1, found.end()};
}

std::vector<pid_t> members_of_session(pid_t session) {
  std::vector<pid_t> members = numbers_in("/proc");
  std::erase_if(members, [&](pid_t pid) { return ids_of(pid).session != session; });
  return members;
}

std::string name_of(pid_t pid) {
  const std::string line = read_system_file(fmt::format("/proc/{}/comm", pid));
  return line.substr(0, line.find('\n'));
}

// Summing resident sizes would count the memory of a program that forks, as Python's pools do, once for each child. So
// several large processes are measured by PSS.
std::uint64_t memory_of(const std::vector<pid_t>& processes) {
  std::uint64_t total = 0;
  std::map<pid_t, std::uint64_t> large;
  for (const pid_t pid : processes) {
    const std::uint64_t bytes = resident_bytes(pid);
    (bytes < min_bytes_for_pss ? total : large[pid]) += bytes;
  }
  for (const auto& [pid, bytes] : large) total += large.size() == 1 ? bytes : proportional_bytes(pid, bytes);
  return total;
}

}  // namespace weft::detail::exec
