#include "common/memory/pages.hpp"

#include <unistd.h>

#include <string>

#include "common/os/system_files.hpp"

namespace weft::detail {

std::uint64_t resident_bytes(pid_t pid) {
  const std::string status =
      read_system_file("/proc/" + (pid == ::getpid() ? "self" : std::to_string(pid)) + "/status");
  return (keyed_number(status, "RssAnon:").value_or(0) + keyed_number(status, "RssShmem:").value_or(0)) << 10;
}

}  // namespace weft::detail
