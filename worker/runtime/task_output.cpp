#include "worker/runtime/task_output.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <stdio_ext.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <ext/stdio_sync_filebuf.h>
#include <iostream>
#include <utility>

#include "common/base/text.hpp"
#include "common/os/process.hpp"
#include "worker/core/tasks/local_task.hpp"
#include "worker/runtime/imported_symbols.hpp"
#include "worker/supervisor/output_frames.hpp"

namespace weft::detail::worker {
namespace {

// It leaves room for the note that `shortened` adds.
constexpr std::size_t max_name_size = supervisor::max_task_name_size - 32;

[[gnu::tls_model("initial-exec")]] thread_local TaskOutputScope* innermost_scope = nullptr;
// The replacement of `stdout`, while there is one.
std::atomic<FILE*> buffered_stream{nullptr};
// A task began or ended while `stdout` held the start of a line, so that line may not be its next writer's.
std::atomic<bool> line_has_other_writer{false};
bool in_forked_child = false;

// This runs twice for each task, so it reads the fields that `__fpending` would.
inline void note_change_of_task() {
  if (const FILE* const stream = buffered_stream.load(std::memory_order_relaxed);
      stream != nullptr && stream->_IO_write_ptr != stream->_IO_write_base)
    line_has_other_writer.store(true, std::memory_order_relaxed);
}

/// Takes the place of `stdout` or `stderr`, and writes what tasks print as frames. It is never destroyed.
class NamingStream {
 public:
  NamingStream(FILE*& standard, int descriptor, std::string identity)
      : standard_{standard},
        original_{standard},
        descriptor_{descriptor},
        identity_{std::move(identity)},
        pipe_{::fcntl(descriptor, F_DUPFD_CLOEXEC, 3)} {}

  void install() {
    const cookie_io_functions_t functions{
        .read = nullptr,
        .write = [](void* self, const char* bytes, std::size_t size) -> ssize_t {
          return static_cast<NamingStream*>(self)->write({bytes, size}) ? static_cast<ssize_t>(size) : 0;
        },
        .seek =
            [](void* self, off64_t* offset, int whence) {
              *offset = ::lseek64(static_cast<NamingStream*>(self)->descriptor_, *offset, whence);
              return *offset < 0 ? -1 : 0;
            },
        .close = [](void* self) { return static_cast<NamingStream*>(self)->close(); }};
    FILE* const stream = pipe_ < 0 ? nullptr : ::fopencookie(this, "w", functions);
    if (stream == nullptr || !act_as_file(*stream)) return;
    const bool is_stdout = descriptor_ == STDOUT_FILENO;
    std::setvbuf(stream, is_stdout ? buffer_.data() : nullptr, is_stdout ? _IOLBF : _IONBF, buffer_.size());
    std::fflush(original_);
    // `std::wcout` and copies of the old pointer go on writing to the original, whose lines must survive a crash too.
    if (is_stdout) std::setvbuf(original_, nullptr, _IOLBF, 0);
    stream_ = stream;
    switch_to(stream);
    if (is_stdout) buffered_stream = stream;
  }

 private:
  // A stream from fopencookie has no descriptor, and cannot take wide characters. With these fields, which are part of
  // glibc's ABI, `fileno` works, and the first wide character makes it an ordinary stream on that descriptor.
  bool act_as_file([[maybe_unused]] FILE& stream) {
#if __GLIBC_PREREQ(2, 28)
    const FILE* const ordinary = ::fdopen(descriptor_, "w");
    if (ordinary == nullptr) return false;
    stream._fileno = descriptor_;
    stream._wide_data = ordinary->_wide_data;
    stream._mode = 0;
    return true;
#else
    return false;
#endif
  }

  void switch_to(FILE* stream) {
    using SyncedBuffer = __gnu_cxx::stdio_sync_filebuf<char>;
    for (const std::ostream* cpp_stream : {&std::cout, &std::cerr, &std::clog}) {
      auto* const buffer = dynamic_cast<SyncedBuffer*>(cpp_stream->rdbuf());
      if (buffer != nullptr && buffer->file() == standard_) *buffer = SyncedBuffer{stream};
    }
    standard_ = stream;
  }

  bool write(std::string_view text) {
    const bool starts_with_others = descriptor_ == STDOUT_FILENO && line_has_other_writer.exchange(false);
    if (in_forked_child) return write_all(descriptor_, text);
    // Code that kept the original stream closes it once it finds that it is not `stdout`, and means no harm by that.
    const bool was_closed_by_mistake = ::fileno(original_) < 0;
    // The program may have pointed the descriptor at a file of its own, which must get no frames.
    if (!was_closed_by_mistake && supervisor::pipe_identity(descriptor_) != identity_)
      return write_all(descriptor_, text);

    const std::string* const name = TaskOutputScope::current_name();
    // If the program has chosen full buffering, the text may be many lines of other tasks.
    const bool is_fully_buffered = __flbf(stream_) == 0 && __fbufsize(stream_) > 1;
    if (name == nullptr || is_fully_buffered) return write_all(pipe_, text);
    if (starts_with_others) {
      const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
      if (!write_all(pipe_, line)) return false;
      text.remove_prefix(line.size());
    }
    while (!text.empty()) {
      if (!write_all(pipe_, supervisor::take_frame(identity_, *name, text))) return false;
    }
    return true;
  }

  // The stream is about to be freed, which the original never is. So later calls go to the original, and fail there.
  int close() {
    if (descriptor_ == STDOUT_FILENO) buffered_stream = nullptr;
    switch_to(original_);
    return std::fclose(original_);
  }

  FILE*& standard_;
  FILE* original_;
  FILE* stream_ = nullptr;
  int descriptor_;
  std::string identity_;
  int pipe_;  ///< A copy of the descriptor, which no other thread can point elsewhere between the check and the write.
  std::array<char, PIPE_BUF> buffer_{};
};

void replace_if_supervised(FILE*& standard, int descriptor, const std::vector<std::string>& pipes) {
  std::string identity = supervisor::pipe_identity(descriptor);
  if (::fileno(standard) != descriptor || std::ranges::count(pipes, identity) == 0) return;
  static std::array<NamingStream*, 3> streams{};
  (streams.at(descriptor) = new NamingStream{standard, descriptor, std::move(identity)})->install();
}

}  // namespace

void name_tasks_in_output() {
  const std::vector<std::string> pipes =
      split(environment_variable(supervisor::output_pipes_variable).value_or(""), ',');
  ::unsetenv(supervisor::output_pipes_variable);
  // After freopen, fclose would free the replacement without notice, and programs go on using a closed `stdout`.
  if (pipes.empty() || imports_symbol("freopen")) return;
  ::pthread_atfork(nullptr, nullptr, [] { in_forked_child = true; });
  replace_if_supervised(stdout, STDOUT_FILENO, pipes);
  replace_if_supervised(stderr, STDERR_FILENO, pipes);
}

void flush_unfinished_line() {
  if (::ftrylockfile(stdout) != 0) return;
  std::fflush(stdout);
  ::funlockfile(stdout);
}

TaskOutputScope::TaskOutputScope(const LocalTask& task) : task_{task}, outer_{std::exchange(innermost_scope, this)} {
  note_change_of_task();
}

TaskOutputScope::~TaskOutputScope() {
  note_change_of_task();
  innermost_scope = outer_;
}

const std::string* TaskOutputScope::current_name() {
  TaskOutputScope* const scope = innermost_scope;
  if (scope == nullptr) return nullptr;
  if (!scope->name_) scope->name_ = shortened(scope->task_.call_text(Decoding::none), max_name_size);
  return &*scope->name_;
}

}  // namespace weft::detail::worker
