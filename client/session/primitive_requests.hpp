#pragma once

#include <vector>

#include "client/session/future_table.hpp"
#include "common/protocol/primitive_request.hpp"

/// Puts requests to locks, semaphores, events, queues and variables into a process's next report. The caller flushes.
namespace weft::detail::client {

/// `owner` is the task that asks, or none. `futures` are those inside the request's value, and their references are
/// taken over. The caller gets a reference to the future of the answer.
[[nodiscard]] FutureState& submit_request(FutureTable& table, TaskId owner, const PrimitiveRequest& request,
                                          std::vector<FutureState*> futures = {});

/// Withdraws a request, or gives back the hold or the item that has answered it. Drops a reference to its future.
void undo_request(FutureTable& table, FutureState& request);

/// Whether the request was not possible in time, and has had no effect.
[[nodiscard]] inline bool was_refused(const FutureState& request) {
  return request.failed() && request.extra->failure->kind == Failure::Kind::cancelled;
}

}  // namespace weft::detail::client
