#pragma once

#include <functional>
#include <memory>

#include <weft/detail/runtime.hpp>

/// The thread that runs completion callbacks. It is started for the first one.
namespace weft::detail {

class Session;

/// Call it without the session's lock.
void add_callback(Session& session, Cell& cell, std::unique_ptr<Callback> callback);

/// Waits for the callbacks that are due, then calls `close`. Those of the futures that this fails are dropped, since
/// what they refer to may be gone.
void finish_callbacks(const Session& session, const std::function<void()>& close);

}  // namespace weft::detail
