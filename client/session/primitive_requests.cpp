#include "client/session/primitive_requests.hpp"

#include "client/functions/registry.hpp"
#include "common/base/never_destroyed.hpp"

namespace weft::detail::client {
namespace {

struct RequestFunction : Function {
  RequestFunction() : Function{.id = FunctionId::primitive, .name = "weft::primitive"} {}
};

}  // namespace

FutureState& submit_request(FutureTable& table, TaskId owner, const PrimitiveRequest& request,
                            std::vector<FutureState*> futures) {
  FutureState& answer = table.submit_to_scheduler({.function = &never_destroyed<RequestFunction>(),
                                                   .arguments = encode_request(request),
                                                   .futures = std::move(futures)},
                                                  {.parent = owner});
  answer.awaits_any_task = request.operation != PrimitiveOperation::acquire;
  return answer;
}

void undo_request(FutureTable& table, FutureState& request) {
  table.release(submit_request(table, TaskId::none, {.operation = PrimitiveOperation::undo, .target = request.id}));
  table.release(request);
}

}  // namespace weft::detail::client
