#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

/// How a worker tells its supervisor which task wrote some output. It writes frames into the output pipe, between the
/// plain bytes of other writers. A frame is the pipe's marker, two sizes, the task's name and the text. Each is one
/// atomic write, so nothing can come between its bytes.
namespace weft::detail::supervisor {

/// The environment variable that lists the `pipe_identity` of each pipe whose reader understands frames.
inline constexpr const char* output_pipes_variable = "WEFT_OUTPUT_PIPES";
inline constexpr std::size_t max_task_name_size = 255;

/// A text that no other open file on this machine has. Empty if the descriptor is closed.
[[nodiscard]] std::string pipe_identity(int descriptor);

/// Removes the start of `text`, as much as fits, and returns it as a frame for the pipe with this identity.
[[nodiscard]] std::string take_frame(std::string_view identity, std::string_view task, std::string_view& text);

struct OutputPart {
  std::string_view task;  ///< Empty for bytes outside a frame.
  std::string_view text;
};

/// Splits bytes from a pipe, which must not end inside a frame. The parts point into them.
[[nodiscard]] std::vector<OutputPart> parse_frames(std::string_view identity, std::string_view bytes);

}  // namespace weft::detail::supervisor
