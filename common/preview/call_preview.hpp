#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include <weft/detail/bytes.hpp>

#include "common/preview/decoding.hpp"
#include "common/preview/hints.hpp"
#include "common/preview/schema_table.hpp"

namespace weft::detail {

/// A task's call, as a worker or the scheduler has it.
struct EncodedCall {
  std::string_view function;
  const Value& arguments;
  std::span<const std::uint64_t> gaps{};  ///< The offsets at which shared parts were taken out of the head.
  PreviewHints hints{};
  std::string_view label{};
};

/// One line that tells the call from others, such as `align("s17.fq", {3, 0.5}) [label "mouse", item 17 of a map]`.
/// Long values are cut, and "..." stands for an argument that is not at hand. A task without parameters has no
/// parentheses.
[[nodiscard]] std::string preview_call(const EncodedCall& call, const SchemaTable& schema,
                                       Decoding decoding = Decoding::none);

}  // namespace weft::detail
