#include "common/os/fork.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>
#include <mutex>

#include "common/base/never_destroyed.hpp"
#include "common/os/file_descriptor.hpp"

namespace weft::detail {
namespace {

using FileId = std::pair<dev_t, ino_t>;

FileId id_of(int descriptor) {
  struct stat about {};
  return ::fstat(descriptor, &about) == 0 ? FileId{about.st_dev, about.st_ino} : FileId{};
}

// The descriptors that forked children must drop. A number may since have been closed and given to one of the user's
// files, so each is recorded with its file's identity.
class PrivateDescriptors {
 public:
  static PrivateDescriptors& instance() { return never_destroyed<PrivateDescriptors>(); }

  PrivateDescriptors() {
    ::pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                     [] {
                       instance().replace_all();
                       instance().mutex_.unlock();
                     });
  }

  void add(int descriptor) {
    const std::lock_guard lock{mutex_};
    files_[descriptor] = id_of(descriptor);
  }

 private:
  // Replaces the descriptors instead of closing them, since the child's copies of weft's objects may still close these
  // numbers.
  void replace_all() const {
    const FileDescriptor nothing{::open("/dev/null", O_RDWR | O_CLOEXEC)};
    for (const auto& [descriptor, file] : files_) {
      if (id_of(descriptor) == file) ::dup3(nothing.get(), descriptor, O_CLOEXEC);
    }
  }

  std::mutex mutex_;
  std::map<int, FileId> files_;
};

}  // namespace

void close_on_fork(int descriptor) { PrivateDescriptors::instance().add(descriptor); }

std::atomic<std::uint32_t> OwningProcess::fork_depth{0};

OwningProcess::OwningProcess() : depth_{fork_depth} {
  [[maybe_unused]] static const int counting = ::pthread_atfork(nullptr, nullptr, [] { ++fork_depth; });
}

}  // namespace weft::detail
