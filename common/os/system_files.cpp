#include "common/os/system_files.hpp"

#include <fcntl.h>

#include <array>

#include "common/base/number.hpp"
#include "common/base/text.hpp"
#include "common/os/file_descriptor.hpp"

namespace weft::detail {

std::string read_system_file(const std::string& path) {
  const FileDescriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  std::string text;
  std::array<char, 4096> buffer{};
  for (ssize_t size = 0; file && (size = ::read(file.get(), buffer.data(), buffer.size())) > 0;) {
    text.append(buffer.data(), static_cast<std::size_t>(size));
  }
  return text;
}

std::optional<std::uint64_t> keyed_number(std::string_view text, std::string_view key) {
  for (std::size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    const std::string_view rest = text.substr(at + key.size());
    if ((at == 0 || text[at - 1] == '\n') && (rest.starts_with(' ') || rest.starts_with('\t'))) {
      return leading_integer<std::uint64_t>(trimmed(rest));
    }
  }
  return std::nullopt;
}

}  // namespace weft::detail
