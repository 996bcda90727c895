#include "client/session/open_sessions.hpp"

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include <weft/error.hpp>

#include "common/base/never_destroyed.hpp"
#include "common/os/thread_group.hpp"

namespace weft::detail::client {
namespace {

struct OpenSessions {
  std::mutex mutex;
  std::vector<std::pair<Session*, ThreadGroup>> sessions;  // Oldest first.
};

OpenSessions& open_sessions() { return never_destroyed<OpenSessions>(); }

}  // namespace

void add_open_session(Session& session) {
  const std::lock_guard lock{open_sessions().mutex};
  open_sessions().sessions.emplace_back(&session, own_thread_group());
}

void remove_open_session(const Session& session) {
  const std::lock_guard lock{open_sessions().mutex};
  std::erase_if(open_sessions().sessions, [&](const auto& each) { return each.first == &session; });
}

Client with_latest_session(const std::function<Client(Session&)>& make) {
  OpenSessions& open = open_sessions();
  const std::lock_guard lock{open.mutex};
  const auto latest = std::find_if(open.sessions.rbegin(), open.sessions.rend(),
                                   [group = own_thread_group()](const auto& each) { return each.second == group; });
  if (latest == open.sessions.rend())
    throw Error{"there is no cluster for a future to belong to. Call weft::init first."};
  return make(*latest->first);
}

}  // namespace weft::detail::client
