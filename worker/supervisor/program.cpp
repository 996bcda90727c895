#include "worker/supervisor/program.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>

#include <weft/error.hpp>

#include "common/base/text.hpp"
#include "common/net/address.hpp"
#include "common/os/limits.hpp"
#include "common/os/process.hpp"

namespace weft::detail::supervisor {
namespace {

std::string find_in_path(const std::string& name) {
  if (name.find('/') != std::string::npos) return name;
  for (const std::string& folder : split(environment_variable("PATH").value_or(""), ':')) {
    if (std::string path = fmt::format("{}/{}", folder, name); ::access(path.c_str(), X_OK) == 0) return path;
  }
  return name;  // Not in PATH, so try the working folder.
}

}  // namespace

Program::Program(const std::string& path, std::vector<std::string> arguments, ClientRun run)
    : path_{find_in_path(path)},
      arguments_{std::move(arguments)},
      run_{std::move(run)},
      file_{::open(path_.c_str(), O_PATH | O_CLOEXEC)} {
  struct stat status {};
  const bool found = file_ && ::fstat(file_.get(), &status) == 0;
  if (!found || !S_ISREG(status.st_mode) || ::access(path_.c_str(), X_OK) != 0) {
    throw Error{
        fmt::format("cannot run the program {} on {}: {}. It must be an executable that calls weft::init, on a file "
                    "system that this node sees.",
                    path, host_name(), found ? "it is not an executable file" : error_text(errno))};
  }
  std::error_code ignored;  // If the file has been deleted, only the descriptor leads to it.
  path_ = std::filesystem::canonical(path_, ignored);
}

bool Program::is_at_its_path() const {
  struct stat held {};
  struct stat named {};
  return ::fstat(file_.get(), &held) == 0 && ::stat(path_.c_str(), &named) == 0 && held.st_dev == named.st_dev &&
         held.st_ino == named.st_ino;
}

std::string Program::executable() const {
  return is_at_its_path() ? path_ : fmt::format("/proc/self/fd/{}", file_.get());
}

std::string Program::readable_path() const {
  return is_at_its_path() ? path_ : fmt::format("/proc/{}/fd/{}", ::getpid(), file_.get());
}

}  // namespace weft::detail::supervisor
