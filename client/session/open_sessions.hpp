#pragma once

#include <functional>

#include <weft/client.hpp>

/// The connected sessions of this process, each with the thread group that opened it. Any thread may call these.
namespace weft::detail::client {

void add_open_session(Session& session);
void remove_open_session(const Session& session);

/// Calls `make` with the newest session of the calling thread's group, which cannot be removed meanwhile. Throws Error
/// if there is none.
[[nodiscard]] Client with_latest_session(const std::function<Client(Session&)>& make);

}  // namespace weft::detail::client
