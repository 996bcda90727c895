#include "worker/supervisor/output_relay.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <climits>
#include <condition_variable>
#include <mutex>
#include <thread>

#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/os/file_descriptor.hpp"
#include "common/os/limits.hpp"
#include "common/os/process.hpp"
#include "worker/supervisor/output_frames.hpp"

namespace weft::detail::supervisor {
namespace {

// Enough for a sanitizer's report of a stack overflow.
constexpr std::size_t min_recent_bytes = std::size_t{128} << 10;
// How long the destructor waits for a reader that accepts nothing.
constexpr Duration final_flush_timeout = std::chrono::seconds{3};

// Duplicates a standard stream. If the program was started with that stream closed, the number may now belong to a
// close-on-exec file, which is not duplicated.
FileDescriptor copy_of_stream(int number) {
  return FileDescriptor{::fcntl(number, F_GETFD) == 0 ? ::fcntl(number, F_DUPFD_CLOEXEC, 3) : -1};
}

bool same_file(int a, int b) {
  struct stat first {};
  struct stat second {};
  return ::fstat(a, &first) == 0 && ::fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

// Returns the first whole lines that fit one atomic write to a pipe, so that other writers cannot split them.
std::string_view first_lines(std::string_view text) {
  const std::string_view part = text.substr(0, PIPE_BUF);
  const std::size_t end = part.rfind('\n');
  return end != part.npos && part.size() < text.size() ? part.substr(0, end + 1) : part;
}

Error pipe_error() {
  return Error{fmt::format("cannot make pipes for the workers' output: {}. Raise `ulimit -n`, or start fewer workers.",
                           error_text(errno))};
}

void save_to_file(const std::string& text) {
  std::string path = environment_variable("TMPDIR").value_or("/tmp") + "/weft-output-XXXXXX";
  const FileDescriptor file{::mkostemp(path.data(), O_CLOEXEC)};
  const bool saved = file && write_all(file.get(), text);
  // The log may go to the same stalled reader, so warn only if that cannot block.
  if (pollfd writable{STDERR_FILENO, POLLOUT, 0}; ::poll(&writable, 1, 0) != 1) return;
  log::warning("the reader of the workers' output took nothing for {}, so the last {} of it {}",
               format_duration(final_flush_timeout), format_bytes(text.size()), saved ? "are in " + path : "are lost");
}

}  // namespace

/// The most recent output of each worker, which has not been sent to the dashboard yet.
struct OutputRelay::Tails {
  void add(const std::string& worker, int stream, const std::vector<OutputPart>& parts) {
    const Time now = Clock::now();
    const std::lock_guard lock{mutex};
    if (by_worker.empty() && on_output) on_output();
    OutputTail& tail = by_worker[worker];
    StreamSeparator& separator = separators[worker];
    for (const OutputPart& part : parts) {
      if (const std::string_view end = separator.before(stream, part.text); !end.empty()) tail.add({}, end, now);
      tail.add(part.task, part.text, now);
    }
  }

  std::mutex mutex;
  std::function<void()> on_output;
  std::map<std::string, OutputTail> by_worker;
  std::map<std::string, StreamSeparator> separators;  ///< A line may stay unfinished after its tail has been taken.
};

/// One pipe from each worker, and the thread that copies from those pipes to one destination.
class OutputRelay::Channel {
 public:
  struct Pipe {
    FileDescriptor read_end;
    FileDescriptor write_end;
    std::string identity;
  };

  Channel(FileDescriptor destination, const std::vector<std::string>& workers, std::shared_ptr<Tails> tails)
      : destination_{std::move(destination)}, wake_{::eventfd(0, EFD_CLOEXEC)}, tails_{std::move(tails)} {
    if (!wake_) throw pipe_error();
    for (const std::string& worker : workers) {
      std::array<int, 2> ends{};
      if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw pipe_error();
      pipes_[worker] = {FileDescriptor{ends[0]}, FileDescriptor{ends[1]}, pipe_identity(ends[1])};
      ::fcntl(ends[0], F_SETFL, O_NONBLOCK);
    }
  }

  [[nodiscard]] int write_end(const std::string& worker) const { return pipes_.at(worker).write_end.get(); }

  void run() {
    std::vector<pollfd> watched;
    watched.reserve(pipes_.size() + 1);
    for (const auto& [worker, pipe] : pipes_) watched.push_back({pipe.read_end.get(), POLLIN, 0});
    watched.push_back({wake_.get(), POLLIN, 0});
    std::unique_lock lock{mutex_};
    while (!closed_) {
      // A flush needs a whole round that starts after its request, since a round in progress may have passed a pipe
      // already.
      const std::uint64_t asked = flushes_asked_;
      lock.unlock();
      const bool polled = ::poll(watched.data(), watched.size(), asked == flushes_done_ ? -1 : 0) >= 0;
      if (eventfd_t count = 0; polled && watched.back().revents != 0) ::eventfd_read(wake_.get(), &count);
      lock.lock();
      if (!polled) continue;
      auto state = watched.begin();
      for (const auto& [worker, pipe] : pipes_) {
        if ((state++->revents & POLLIN) != 0 && !closed_) relay(lock, worker, pipe);
      }
      if (std::exchange(flushes_done_, asked) != asked) flushed_.notify_all();
    }
  }

  bool flush(Duration timeout) {
    std::unique_lock lock{mutex_};
    const std::uint64_t request = ++flushes_asked_;
    ::eventfd_write(wake_.get(), 1);
    for (std::uint64_t seen = writes_; !flushed_.wait_for(lock, timeout, [&] { return flushes_done_ >= request; });) {
      if (std::exchange(seen, writes_) == writes_) return false;
    }
    return true;
  }

  std::string take_recent(const std::string& worker) {
    const std::lock_guard lock{mutex_};
    return std::exchange(recent_[worker], {});
  }

  /// Tells the thread to end, and returns the output that has not been written.
  std::string close() {
    const std::lock_guard lock{mutex_};
    closed_ = true;
    ::eventfd_write(wake_.get(), 1);
    std::string left{unsent_};
    for (const auto& [worker, pipe] : pipes_) {
      for (const OutputPart& part : read(pipe)) left += part.text;
    }
    return left;
  }

  std::thread thread;

 private:
  // Reads all that the pipe holds, and so never stops inside a frame. The result is valid until the next call.
  std::vector<OutputPart> read(const Pipe& pipe) {
    int available = 0;
    ::ioctl(pipe.read_end.get(), FIONREAD, &available);
    const auto wanted = static_cast<std::size_t>(available);
    if (buffer_.size() < wanted) buffer_.resize(wanted);
    const ssize_t size = ::read(pipe.read_end.get(), buffer_.data(), wanted);
    return parse_frames(pipe.identity, {buffer_.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))});
  }

  void relay(std::unique_lock<std::mutex>& lock, const std::string& worker, const Pipe& pipe) {
    const std::vector<OutputPart> parts = read(pipe);
    tails_->add(worker, pipe.read_end.get(), parts);
    text_.clear();
    for (const OutputPart& part : parts) text_ += part.text;
    std::string& recent = recent_[worker];
    if (recent.size() > 2 * min_recent_bytes) recent.erase(0, recent.size() - min_recent_bytes);
    recent += text_;
    unsent_ = text_;
    while (!unsent_.empty() && !closed_) {
      const std::string_view part = first_lines(unsent_);
      lock.unlock();
      const bool taken = write_all(destination_.get(), part);
      lock.lock();
      unsent_.remove_prefix(taken ? part.size() : unsent_.size());
      ++writes_;
    }
  }

  FileDescriptor destination_;
  FileDescriptor wake_;
  std::shared_ptr<Tails> tails_;
  std::map<std::string, Pipe> pipes_;
  std::vector<char> buffer_;
  std::string text_;  ///< What was last read, without the framing.
  std::mutex mutex_;
  std::condition_variable flushed_;
  std::map<std::string, std::string> recent_;  // The end of each worker's output.
  std::string_view unsent_;
  std::uint64_t writes_ = 0;
  std::uint64_t flushes_asked_ = 0;
  std::uint64_t flushes_done_ = 0;
  bool closed_ = false;
};

OutputRelay::OutputRelay(const std::vector<std::string>& workers, std::function<void()> on_output)
    : tails_{std::make_shared<Tails>()} {
  tails_->on_output = std::move(on_output);
  FileDescriptor output = copy_of_stream(STDOUT_FILENO);
  FileDescriptor errors = copy_of_stream(STDERR_FILENO);
  // If both streams go to the same file, they share a pipe, which keeps their lines in order.
  const bool shared = same_file(output.get(), errors.get());
  channels_.push_back(std::make_shared<Channel>(std::move(output), workers, tails_));
  if (!shared) channels_.push_back(std::make_shared<Channel>(std::move(errors), workers, tails_));
  // The threads block signals, so that a reader that has exited cannot end the program with SIGPIPE.
  for (const auto& channel : channels_)
    channel->thread = start_thread_without_signals("weft-output", [channel] { channel->run(); });
}

OutputRelay::~OutputRelay() {
  // A forked child has no relay threads, and must not stop those of its parent.
  if (::getpid() != owner_) return;
  for (const auto& channel : channels_) {
    const bool flushed = channel->flush(final_flush_timeout);
    const std::string left = channel->close();
    // A process that a task left behind may have filled the pipes again, so even a flushed thread may get stuck.
    if (flushed && left.empty())
      channel->thread.join();
    else
      channel->thread.detach();
    if (!flushed && !left.empty()) save_to_file(left);
  }
  const std::lock_guard lock{tails_->mutex};
  tails_->on_output = {};
}

std::map<int, int> OutputRelay::descriptors_for(const std::string& worker) const {
  return {{STDOUT_FILENO, channels_.front()->write_end(worker)}, {STDERR_FILENO, channels_.back()->write_end(worker)}};
}

std::string OutputRelay::pipes_of(const std::string& worker) const {
  return pipe_identity(channels_.front()->write_end(worker)) + "," + pipe_identity(channels_.back()->write_end(worker));
}

std::string OutputRelay::take_errors(const std::string& worker) { return channels_.back()->take_recent(worker); }

void OutputRelay::flush(Duration timeout) const {
  for (const auto& channel : channels_) channel->flush(timeout);
}

std::map<std::string, OutputTail> OutputRelay::take() {
  const std::lock_guard lock{tails_->mutex};
  return std::exchange(tails_->by_worker, {});
}

}  // namespace weft::detail::supervisor
