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

void publish_contact(const std::string& path, const ConnectionInfo& contact) {
  const std::optional<std::string> owner = running_owner(path);
  if (!owner) {
    write_scheduler_file(path, contact);
  } else if (contact.run.empty()) {
    throw Error{
        fmt::format("{} belongs to a scheduler that is still running, at {}. End that one with `weft shutdown`, or "
                    "choose another file.",
                    path, *owner)};
  } else {
    log::warning("{} belongs to another scheduler, at {}. This one's file is {}.", path, *owner,
                 file_of_run(path, contact.run));
  }
  if (!contact.run.empty()) write_scheduler_file(file_of_run(path, contact.run), contact);
}

void remove_scheduler_file(const std::string& path, const ConnectionInfo& contact, bool ranks_missing) {
  remove_scheduler_file(path, contact);
  if (!contact.run.empty() && !ranks_missing) remove_scheduler_file(file_of_run(path, contact.run), contact);
}

}  // namespace weft::detail::scheduler
