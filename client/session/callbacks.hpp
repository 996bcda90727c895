#pragma once

#include <functional>
#include <memory>

#include "client/session/future_state.hpp"

/// The thread that runs the completion callbacks of all futures of the process.
namespace weft::detail::client {

/// Starts the thread, unless it is running. Call it before `add_callback`, without a session's lock.
void start_callback_thread();

/// Has the callback run once the future's task has ended. Call it under the lock of the future's session.
void add_callback(FutureState& future, std::unique_ptr<Callback>&& callback);

/// Waits for the callbacks that are due, then calls `close`. Closing fails the session's pending futures. Their
/// callbacks are dropped, since the objects that they refer to may be gone.
void finish_callbacks(const Session& session, const std::function<void()>& close);

}  // namespace weft::detail::client
