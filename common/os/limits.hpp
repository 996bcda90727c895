#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <new>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>

/// Names the `ulimit` that is behind a failure.
namespace weft::detail {

/// Such as "`ulimit -n` is 64", for an errno value that a limit of this process can cause. Otherwise empty.
[[nodiscard]] std::string limit_behind(int error_number);

/// The system's message for an errno value, followed by the `ulimit` that may have caused it.
[[nodiscard]] std::string error_text(int error_number);

/// `error.what()`, followed by the limit that may have caused it.
[[nodiscard]] std::string with_limit(const std::exception& error);

/// A std::bad_alloc whose message names `ulimit -v`, if that is set. Making one allocates nothing.
class OutOfMemory : public std::bad_alloc {
 public:
  OutOfMemory() noexcept;
  [[nodiscard]] const char* what() const noexcept override { return text_; }

 private:
  char text_[64]{};
};

/// Makes sure that this process may open `count` more files, if need be by raising its soft limit. Throws an Error
/// otherwise, which says that `who` needs them.
void require_descriptors(std::size_t count, std::string_view who);

/// Starts one of weft's own threads, with a name of at most 15 characters. Throws an Error that names the limits if the
/// system refuses. If `body` runs out of memory or descriptors, the process logs that and exits with status 1.
[[nodiscard]] std::thread start_thread(const char* name, std::function<void()> body);
/// The same, for a thread that is asked to stop and is joined at the end of its scope.
[[nodiscard]] std::jthread start_stoppable_thread(const char* name, std::function<void(std::stop_token)> body);

}  // namespace weft::detail
