#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include <weft/detail/bytes.hpp>
#include <weft/detail/primitive_operation.hpp>

#include "common/base/digest.hpp"
#include "common/base/ids.hpp"

namespace weft::detail {

inline constexpr std::size_t max_primitive_name_size = 1000;
/// An item of a queue, or the value of a variable, lies in the scheduler's memory.
inline constexpr std::size_t max_primitive_value_size = std::size_t{64} << 20;

/// An operation on a lock, semaphore, event, queue or variable. It travels as the arguments of a task of
/// FunctionId::primitive, whose `parent` is the task that asks, and whose `futures` are those inside `value`.
///
/// The scheduler ends that task with the answer. An operation that is not possible yet fails as cancelled, at once or,
/// with `may_wait`, when the task is cancelled. One that makes no sense fails as thrown.
struct PrimitiveRequest {
  PrimitiveKind kind = PrimitiveKind::lock;
  PrimitiveOperation operation = PrimitiveOperation::undo;
  bool may_wait = false;
  std::uint64_t limit = 0;  ///< A semaphore's count, or a queue's capacity unless zero.
  TaskId target{};          ///< The request to undo.
  Digest expected{};        ///< For an exchange, as `digest_of_value` gives it.
  std::string name{};
  std::string type{};  ///< Of the items of a queue, or the value of a variable.
  Value value{};
};

[[nodiscard]] Value encode_request(const PrimitiveRequest& request);
/// Throws ProtocolError.
[[nodiscard]] PrimitiveRequest decode_request(Value encoded);

[[nodiscard]] Digest digest_of_value(const Value& value, std::span<const TaskId> futures);

/// For messages, such as "lock 'results'".
[[nodiscard]] std::string describe_primitive(PrimitiveKind kind, std::string_view name);

}  // namespace weft::detail
