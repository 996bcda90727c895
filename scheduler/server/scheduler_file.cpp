#include "scheduler/server/scheduler_file.hpp"

#include <fmt/core.h>

#include <optional>

#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/net/connection.hpp"

namespace weft::detail::scheduler {
namespace {

// Returns the address in the scheduler file, if a scheduler there still accepts the file's token.
std::optional<std::string> running_owner(const std::string& path) {
  ConnectionInfo earlier;
  try {
    earlier = read_scheduler_file(path);
  } catch (const Error&) {
    return std::nullopt;
  }
  EventLoop loop;
  std::optional<std::string> owner;
  const auto opened = [&] {
    owner = earlier.url();
    loop.stop();
  };
  const auto connection =
      Connection::dial(loop, earlier.address, earlier.credentials, std::chrono::seconds{1},
                       {.opened = opened, .closed = [&](const Connection::Ending&) { loop.stop(); }});
  loop.run();
  connection->close();
  return owner;
}

}  // namespace

void publish_connection_info(const std::string& path, const ConnectionInfo& connection_info) {
  const std::optional<std::string> owner = running_owner(path);
  if (!owner) {
    write_scheduler_file(path, connection_info);
  } else if (connection_info.run.empty()) {
    throw Error{
        fmt::format("{} belongs to a scheduler that is still running, at {}. End that one with `weft shutdown`, or "
                    "choose another file.",
                    path, *owner)};
  } else {
    log::warning("{} belongs to another scheduler, at {}. This one's file is {}.", path, *owner,
                 file_of_run(path, connection_info.run));
  }
  if (!connection_info.run.empty()) write_scheduler_file(file_of_run(path, connection_info.run), connection_info);
}

void remove_scheduler_file(const std::string& path, const ConnectionInfo& connection_info, bool ranks_missing) {
  remove_scheduler_file(path, connection_info);
  if (!connection_info.run.empty() && !ranks_missing)
    remove_scheduler_file(file_of_run(path, connection_info.run), connection_info);
}

}  // namespace weft::detail::scheduler
