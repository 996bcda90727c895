#include "common/protocol/connection_info.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>
#include <nlohmann/json.hpp>

#include <weft/error.hpp>

#include "common/base/text.hpp"
#include "common/os/file_descriptor.hpp"
#include "common/os/limits.hpp"

namespace weft::detail {
namespace {

constexpr int format_version = 1;
constexpr std::size_t longest_file = std::size_t{64} << 10;

std::string read_text(const std::string& path) {
  // Opening the folder makes an NFS client forget that the file was absent.
  const std::filesystem::path folder = std::filesystem::path{path}.parent_path();
  if (DIR* listing = ::opendir(folder.empty() ? "." : folder.c_str())) ::closedir(listing);

  const FileDescriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  std::string text(longest_file, '\0');
  const ssize_t count = file ? ::read(file.get(), text.data(), text.size()) : -1;
  if (count < 0) throw Error{error_text(errno)};
  text.resize(static_cast<std::size_t>(count));
  return text;
}

// A file that an earlier run left may be empty or cut short. Anything else is somebody's data.
bool may_replace(const std::string& path) {
  struct stat about {};
  if (::stat(path.c_str(), &about) != 0) return true;
  if (!S_ISREG(about.st_mode) || static_cast<std::size_t>(about.st_size) >= longest_file) return false;
  const std::string text = read_text(path);
  const auto json = nlohmann::json::parse(text, nullptr, false);
  if (json.is_object()) return json.empty() || json.contains("address");
  return trimmed(text).empty() || trimmed(text).front() == '{';
}

}  // namespace

std::string ConnectionInfo::url() const { return (credentials.tls ? "tls://" : "tcp://") + address.text(); }

std::string ConnectionInfo::to_json() const {
  const nlohmann::json json{{"address", url()}, {"dashboard", dashboard},     {"other_hosts", other_hosts},
                            {"run", run},       {"token", credentials.token}, {"version", format_version}};
  return json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

ConnectionInfo ConnectionInfo::from_json(const std::string& text) {
  if (trimmed(text).empty()) throw Error{"it is empty"};
  const auto json = nlohmann::json::parse(text, nullptr, false);
  if (!json.is_object()) throw Error{"it is not a whole JSON object"};
  const auto field = [&](const char* name, bool required) {
    const auto found = json.find(name);
    if (found != json.end() && found->is_string()) return found->get<std::string>();
    if (required) throw Error{fmt::format("it has no \"{}\"", name)};
    return std::string{};
  };
  if (json.contains("version") && json["version"].is_number() && json["version"] > format_version) {
    throw Error{"a later release of weft wrote it"};
  }
  const std::string address = field("address", true);
  ConnectionInfo connection_info{Address::parse(address),
                                 {field("token", true), address.starts_with("tls://")},
                                 field("dashboard", false),
                                 field("run", false)};
  for (const nlohmann::json& host : json.value("other_hosts", nlohmann::json::array())) {
    if (host.is_string()) connection_info.other_hosts.push_back(host.get<std::string>());
  }
  return connection_info;
}

ConnectionInfo read_scheduler_file(const std::string& path) { return ConnectionInfo::from_json(read_text(path)); }

void write_scheduler_file(const std::string& path, const ConnectionInfo& connection_info) {
  if (!may_replace(path)) {
    throw Error{fmt::format("{} exists and is not a scheduler file. Remove it, or choose another name.", path)};
  }
  std::string draft = path + ".XXXXXX";
  const std::string text = connection_info.to_json();
  FileDescriptor file{::mkostemp(draft.data(), O_CLOEXEC)};  // Made with mode 0600.
  const bool made = static_cast<bool>(file);
  if (made && ::write(file.get(), text.data(), text.size()) == static_cast<ssize_t>(text.size()) &&
      ::close(file.release()) == 0 && ::rename(draft.c_str(), path.c_str()) == 0) {
    return;
  }
  const std::string reason = error_text(errno);
  if (made) ::unlink(draft.c_str());
  throw Error{fmt::format(
      "cannot write the scheduler file {}: {}. Choose a folder that you can write and that every node sees.", path,
      reason)};
}

void remove_scheduler_file(const std::string& path, const ConnectionInfo& connection_info) {
  try {
    if (read_scheduler_file(path).credentials.token == connection_info.credentials.token) ::unlink(path.c_str());
  } catch (const Error&) {
    // The file has been removed, or is no longer a scheduler file.
  }
}

}  // namespace weft::detail
