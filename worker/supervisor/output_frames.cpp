#include "worker/supervisor/output_frames.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <climits>

namespace weft::detail::supervisor {
namespace {

// One byte for the size of the name, and two for that of the text.
constexpr std::size_t size_bytes = 3;

// The identity keeps ordinary output, even a copy of this library, from being taken for a frame.
std::string marker_of(std::string_view identity) { return fmt::format("\x1e{}\x1f", identity); }

}  // namespace

std::string pipe_identity(int descriptor) {
  struct stat status {};
  return ::fstat(descriptor, &status) == 0 ? fmt::format("weft:{:x}:{:x}", status.st_dev, status.st_ino) : "";
}

std::string take_frame(std::string_view identity, std::string_view task, std::string_view& text) {
  std::string frame = marker_of(identity);
  task = task.substr(0, max_task_name_size);
  const std::string_view taken = text.substr(0, PIPE_BUF - frame.size() - size_bytes - task.size());
  text.remove_prefix(taken.size());
  frame += {static_cast<char>(task.size()), static_cast<char>(taken.size() >> 8), static_cast<char>(taken.size())};
  frame.append(task).append(taken);
  return frame;
}

std::vector<OutputPart> parse_frames(std::string_view identity, std::string_view bytes) {
  const std::string marker = marker_of(identity);
  std::vector<OutputPart> parts;
  for (std::size_t start = 0; (start = bytes.find(marker)) != bytes.npos;) {
    const std::string_view rest = bytes.substr(start + marker.size());
    if (rest.size() < size_bytes) break;
    const auto byte = [&](std::size_t i) -> std::size_t { return static_cast<unsigned char>(rest[i]); };
    const std::size_t task_size = byte(0);
    const std::size_t text_size = byte(1) << 8 | byte(2);
    if (rest.size() < size_bytes + task_size + text_size) break;
    if (start != 0) parts.push_back({{}, bytes.substr(0, start)});
    parts.push_back({rest.substr(size_bytes, task_size), rest.substr(size_bytes + task_size, text_size)});
    bytes = rest.substr(size_bytes + task_size + text_size);
  }
  if (!bytes.empty()) parts.push_back({{}, bytes});
  return parts;
}

}  // namespace weft::detail::supervisor
