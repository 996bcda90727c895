#pragma once

#include <string>
#include <vector>

#include <weft/detail/function.hpp>

#include "common/base/ids.hpp"

namespace weft::detail {

struct Function {
  FunctionId id{};
  std::string name{};  ///< The name in messages. Lambdas may share one.
  Invoker invoke = nullptr;
  Target target{};
  LayoutMaker result_layout = nullptr;  ///< Null if the function's id is valid in this build only.
  SchemaSource schema = nullptr;        ///< Of the function's arguments. Null for a join.
};

/// Null if this program has no such function.
[[nodiscard]] const Function* function_by_id(FunctionId id);

[[nodiscard]] std::vector<const Function*> all_functions();

/// Equal for two processes exactly when their tasks are the same code.
/// Throws Error if two functions were given the same name.
[[nodiscard]] std::string build_fingerprint();

}  // namespace weft::detail
