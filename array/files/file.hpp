#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <ctime>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <weft/error.hpp>

#include "common/os/file_descriptor.hpp"

namespace weft::detail::arrays {

using Path = std::filesystem::path;

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error{fmt::format(format, std::forward<Args>(args)...)};
}

/// Text from a file or a user, in quotes and fit for a message.
[[nodiscard]] std::string in_quotes(std::string_view text);

/// Runs `work`, and starts its errors with "cannot VERB 'PATH': ".
template <class Work>
auto trying_to(const char* verb, const Path& path, Work&& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail("cannot {} {}: {}", verb, in_quotes(path.native()), error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    fail("cannot {} {}: {}: {}.", verb, in_quotes(path.native()), in_quotes(error.path1().native()),
         error.code().message());
  }
}

/// What the user named, as a path that means the same in any working folder. Throws Error for a URL.
[[nodiscard]] Path full_path(const std::string& path);

/// What a worker says of a path that the client has seen and it does not.
inline constexpr const char* not_seen_here =
    "this worker does not see it. Use a file system that all workers share, and leave it in place while they work.";

/// A regular file. Its errors give the cause, and leave naming the file to `trying_to`.
class File {
 public:
  /// Nothing if there is no such file.
  [[nodiscard]] static std::optional<File> to_read(const Path& path);
  /// `flags` are further ones for `open`, such as O_CREAT.
  [[nodiscard]] static File to_write(const Path& path, int flags);

  /// When it was opened.
  [[nodiscard]] std::uint64_t size() const { return size_; }
  /// Its size and time of change when it was opened, which all nodes see alike.
  [[nodiscard]] std::string stamp() const { return fmt::format("{}@{}.{}", size_, changed_.tv_sec, changed_.tv_nsec); }
  /// Throws Error unless it can fill `out`.
  void read(std::uint64_t offset, std::span<char> out) const;
  void write(std::uint64_t offset, std::string_view bytes) const;
  void resize(std::uint64_t size) const;
  /// Sets the time of change from a finer clock than the kernel uses, so that two quick writes get different stamps.
  void touch() const;
  /// Returns once what was written would outlast this machine.
  void finish();

 private:
  explicit File(FileDescriptor descriptor);

  FileDescriptor descriptor_;
  std::uint64_t size_ = 0;
  timespec changed_{};
};

}  // namespace weft::detail::arrays
