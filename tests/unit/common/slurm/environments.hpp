#pragma once

#include <fstream>
#include <map>
#include <sstream>
#include <string>

#include "common/base/text.hpp"
#include "common/slurm/evidence.hpp"

/// The evidence in captured.txt and from_source.txt, by name. Each entry starts with "[NAME RANK]", and has these
/// lines:
///
///   host NAME
///   process PID GROUP TERMINAL COMMAND   the process, then each ancestor; a TERMINAL of 0 is none
///   cgroup LINE                          a line of /proc/self/cgroup
///   record LINE                          a line that `scontrol --details show job` would print
///   variables NAME=VALUE...
inline std::map<std::string, weft::detail::slurm::Evidence> read_environments() {
  using namespace weft::detail;
  std::map<std::string, slurm::Evidence> all;
  for (const char* path : {ENVIRONMENTS "/captured.txt", ENVIRONMENTS "/from_source.txt"}) {
    std::ifstream file{path};
    std::string name;
    for (std::string line; std::getline(file, line);) {
      if (line.starts_with('[')) name = line.substr(1, line.size() - 2);
      const std::string kind = line.substr(0, line.find(' '));
      const std::string rest{trimmed(line.substr(kind.size()))};
      if (kind == "host") all[name].host = rest;
      if (kind == "cgroup") all[name].cgroups += rest + '\n';
      if (kind == "record") all[name].job_record += rest + '\n';
      if (kind == "variables") {
        for (const std::string& each : split(rest, ' '))
          all[name].variables.values[each.substr(0, each.find('='))] = each.substr(each.find('=') + 1);
      }
      if (kind == "process") {
        slurm::Process& process = all[name].lineage.emplace_back();
        std::istringstream fields{rest};
        int terminal = 0;
        std::getline(fields >> process.pid >> process.group >> terminal >> std::ws, process.command);
        process.has_terminal = terminal != 0;
      }
    }
  }
  return all;
}
