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

/// Throws an Error with the formatted message.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error{fmt::format(format, std::forward<Args>(args)...)};
}

/// Quotes text from a file or a user for a message, shortened and with unprintable characters escaped.
[[nodiscard]] std::string in_quotes(std::string_view text);

/// Runs `action`, and prefixes the message of any error with "cannot VERB 'PATH': ".
template <class Action>
auto with_path_in_errors(const char* verb, const Path& path, Action&& action) {
  try {
    return action();
  } catch (const Error& error) {
    fail("cannot {} {}: {}", verb, in_quotes(path.native()), error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    fail("cannot {} {}: {}: {}.", verb, in_quotes(path.native()), in_quotes(error.path1().native()),
         error.code().message());
  }
}

/// Makes the user's path absolute, so that it means the same in any working folder. Throws Error for a URL.
[[nodiscard]] Path full_path(const std::string& path);

/// The error of a worker that cannot find a path which the client did find.
inline constexpr const char* not_visible_on_worker_message =
    "this worker does not see it. Use a file system that all workers share, and leave it in place while they work.";

/// Bytes that can be read at any offset: a file, or a member of a zip archive.
class Readable {
 public:
  virtual ~Readable() = default;
  [[nodiscard]] virtual std::uint64_t size() const = 0;
  /// Identifies this version of the bytes. All nodes see the same stamp.
  [[nodiscard]] virtual std::string stamp() const = 0;
  /// Fills `out`, or throws Error if there are too few bytes.
  virtual void read(std::uint64_t offset, std::span<char> out) const = 0;
};

/// An open regular file. Error messages give only the cause, and `with_path_in_errors` adds the file's name.
class File final : public Readable {
 public:
  /// Returns nothing if there is no such file.
  [[nodiscard]] static std::optional<File> open_for_reading(const Path& path);
  /// `flags` are added to the flags of `open`, for example O_CREAT.
  [[nodiscard]] static File open_for_writing(const Path& path, int flags);

  /// The file's size when it was opened.
  [[nodiscard]] std::uint64_t size() const override { return size_; }
  /// The file's size and modification time when it was opened.
  [[nodiscard]] std::string stamp() const override {
    return fmt::format("{}@{}.{}", size_, modified_.tv_sec, modified_.tv_nsec);
  }
  void read(std::uint64_t offset, std::span<char> out) const override;
  void write(std::uint64_t offset, std::string_view bytes) const;
  void resize(std::uint64_t size) const;
  /// Sets the modification time from a finer clock than the kernel uses, so that two quick writes get different stamps.
  void touch() const;
  /// Closes the file once what was written is on stable storage.
  void sync_and_close();

 private:
  explicit File(FileDescriptor descriptor);

  FileDescriptor descriptor_;
  std::uint64_t size_ = 0;
  timespec modified_{};
};

}  // namespace weft::detail::arrays
