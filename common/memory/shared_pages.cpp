#include "common/memory/shared_pages.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <utility>

#include <weft/error.hpp>

#include "common/base/happens_before.hpp"
#include "common/base/time.hpp"
#include "common/os/limits.hpp"
#include "common/os/system_files.hpp"

namespace weft::detail {
namespace {

// Older C libraries lack these names, and older kernels refuse them.
constexpr int advice_collapse = 25;       // MADV_COLLAPSE, Linux 6.1.
constexpr int seal_future_write = 0x010;  // F_SEAL_FUTURE_WRITE, Linux 5.1.

constexpr std::size_t piece_size = 4 * huge_page;
// A new file takes all of its memory at once, which would be wrong for a vast buffer that is hardly used.
constexpr std::size_t max_initial_file_bytes = std::size_t{1} << 30;
constexpr Duration sharing_period = std::chrono::seconds{10};

std::atomic<Time> sharing_until{Time{}};
std::atomic<bool> files_get_huge_pages{false};

MemoryFile make_file(std::size_t size) {
  rlimit limit{};  // Growing a file past `ulimit -f` would kill the process.
  if (::getrlimit(RLIMIT_FSIZE, &limit) != 0 || size > limit.rlim_cur) return {};
  MemoryFile file{FileDescriptor{::memfd_create("weft-value", MFD_CLOEXEC | MFD_ALLOW_SEALING)}};
  if (!file || ::ftruncate(file.get(), static_cast<off_t>(size)) != 0) return {};
  ::fchmod(file.get(), S_IRUSR);
  return file;
}

// After sealing, the file can be changed only through the mappings that already exist.
void seal(const MemoryFile& file) {
  ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW);
  ::fcntl(file.get(), F_ADD_SEALS, seal_future_write);
}

bool map_part(const Mapping& mapping, const MemoryFile& file, std::size_t offset, std::size_t size, int flags = 0) {
  return ::mmap(mapping.start() + offset, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | flags, file.get(),
                static_cast<off_t>(offset)) != MAP_FAILED;
}

// Few systems give a memfd huge pages by default, so this asks for them. The kernel collapses a range into a huge page
// only if it already has a small page, so one byte of each range is touched first.
void take_huge_pages(char* start, std::size_t size) {
  const std::size_t whole = size / huge_page * huge_page;
  if (whole == 0) return;
  ::madvise(start, whole, MADV_HUGEPAGE);
  for (std::size_t offset = 0; offset < whole; offset += huge_page) start[offset] = 0;
  files_get_huge_pages = ::madvise(start, whole, advice_collapse) == 0;
}

// Copies the mapping into the file and maps the file in its place. The generation is left at zero.
bool move_pieces(const Mapping& mapping, std::size_t used, const MemoryFile& file) {
  const Mapping window{mapping.size() - sizeof(std::uint64_t)};
  if (!map_part(window, file, 0, window.size())) return false;
  for (std::size_t offset = 0; offset < mapping.size(); offset += piece_size) {
    const std::size_t count = offset < used ? std::min(piece_size, used - offset) : 0;
    take_huge_pages(window.start() + offset, count);
    if (::pwrite(file.get(), mapping.start() + offset, count, static_cast<off_t>(offset)) !=
        static_cast<ssize_t>(count))
      return false;
    // Pages that are mapped twice would count twice against the memory limit, and those that are not mapped not at all.
    const std::size_t size = std::min(piece_size, mapping.size() - offset);
    ::madvise(window.start() + offset, size, MADV_DONTNEED);
    // Tasks may be reading these pages. ThreadSanitizer would take their replacement for a write, yet no byte changes.
    const tsan::IgnoredAccesses same_bytes;
    if (!map_part(mapping, file, offset, size, count != 0 ? MAP_POPULATE : 0)) return false;
  }
  return true;
}

std::uint64_t inode_of(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

constexpr const char* gone = "it no longer holds the value";

std::string path_of(const ShmHandle& handle) { return fmt::format("/proc/{}/fd/{}", handle.pid, handle.descriptor); }

Error cannot_map(const ShmHandle& handle, const std::string& why) {
  return Error{fmt::format("cannot map {}: {}", path_of(handle), why)};
}

// The descriptor's number may have been reused for anything by now, and merely opening a device or a pipe has effects.
FileDescriptor open_file(const ShmHandle& handle, int access) {
  const std::string path = path_of(handle);
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) throw cannot_map(handle, error_text(errno));
  if (!S_ISREG(status.st_mode) || status.st_ino != handle.inode) throw cannot_map(handle, gone);
  FileDescriptor opened{::open(path.c_str(), access | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)};
  if (!opened) throw cannot_map(handle, error_text(errno));
  return opened;
}

}  // namespace

std::string shm_domain() {
  const std::string boot = read_system_file("/proc/sys/kernel/random/boot_id");
  if (boot.empty()) return {};
  const char* job = std::getenv("SLURM_JOB_ID");  // Each of a job's tasks may have a control group of its own.
  return fmt::format("{} {} {} {} {} {}", boot, ::geteuid(), inode_of("/proc/self/ns/pid"),
                     inode_of("/proc/self/ns/user"), inode_of("/proc/self/ns/net"),
                     job != nullptr ? job : read_system_file("/proc/self/cgroup"));
}

bool is_private_mapping(const Bytes& bytes) {
  const Pages* pages = Pages::of(bytes);
  return pages != nullptr && pages->state == Pages::State::private_memory;
}

void move_to_file(const Bytes& bytes) {
  if (!is_private_mapping(bytes)) return;
  Pages& pages = *Pages::of(bytes);
  MemoryFile file = make_file(pages.mapping.size());
  if (!file) return;
  try {
    if (!move_pieces(pages.mapping, bytes.size(), file)) {
      pages.state = Pages::State::unshareable;
      return;
    }
  } catch (const std::bad_alloc&) {
    return;  // There was no address space for the window, so nothing has moved.
  }
  seal(file);
  pages.mapping.file = std::move(file);
  pages.state = Pages::State::shareable;
}

std::optional<ShmHandle> export_to_shm(const Bytes& bytes) {
  Pages* pages = Pages::of(bytes);
  if (pages == nullptr) return std::nullopt;
  const Pages::State state = pages->state;
  struct stat status {};
  if (state == Pages::State::private_memory || state == Pages::State::unshareable ||
      ::fstat(pages->mapping.file.get(), &status) != 0)
    return std::nullopt;
  if (state == Pages::State::shareable) pages->state = Pages::State::exported;
  sharing_until = Clock::now() + sharing_period;
  return ShmHandle{::getpid(), pages->mapping.file.get(), status.st_ino, pages->mapping.generation()};
}

Bytes import_from_shm(const ShmHandle& handle, std::size_t size) {
  const auto failure = [&](const std::string& why) { return cannot_map(handle, why); };
  MemoryFile file{open_file(handle, O_RDONLY)};
  struct stat status {};
  if (!file) throw failure("shared values already take a quarter of `ulimit -n`");
  if (::flock(file.get(), LOCK_SH | LOCK_NB) != 0 || ::fstat(file.get(), &status) != 0 || status.st_ino != handle.inode)
    throw failure(gone);

  const auto file_size = static_cast<std::size_t>(status.st_size);
  if (file_size <= size || file_size < huge_page) throw failure(gone);
  Mapping mapping{file_size - sizeof(std::uint64_t)};
  if (mapping.size() != file_size) throw failure(gone);
  if (::mmap(mapping.start(), file_size, PROT_READ, MAP_SHARED | MAP_FIXED, file.get(), 0) == MAP_FAILED)
    throw failure(error_text(errno));
  if (mapping.generation() != handle.generation) throw failure(gone);
  mapping.file = std::move(file);
  Bytes bytes = bytes_in(std::move(mapping), size);
  Pages::of(bytes)->state = Pages::State::imported;
  return bytes;
}

Mapping mapping_for_value(std::size_t bytes) {
  Mapping mapping{bytes};
  if (bytes > max_initial_file_bytes || !files_get_huge_pages || Clock::now() > sharing_until.load()) return mapping;
  MemoryFile file = make_file(mapping.size());
  if (!file) return mapping;
  if (!map_part(mapping, file, 0, mapping.size())) return Mapping{bytes};
  take_huge_pages(mapping.start(), bytes);
  seal(file);
  mapping.file = std::move(file);
  return mapping;
}

SharedRegion::SharedRegion(std::size_t size) : file_{make_file(size)}, size_{size} {
  if (!file_) throw Error{"cannot make a file in memory. See `ulimit -n` and `ulimit -f`"};
  ::fchmod(file_.get(), S_IRUSR | S_IWUSR);
  ::fcntl(file_.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW);
  map(file_.get());
}

SharedRegion::SharedRegion(const ShmHandle& handle, std::size_t size) : size_{size} {
  const FileDescriptor opened = open_file(handle, O_RDWR);
  struct stat status {};
  if (::fstat(opened.get(), &status) != 0 || status.st_ino != handle.inode || std::cmp_not_equal(status.st_size, size))
    throw cannot_map(handle, "it is another file by now");
  map(opened.get());
}

SharedRegion::~SharedRegion() { ::munmap(start_, size_); }

void SharedRegion::map(int descriptor) {
  start_ = ::mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (start_ == MAP_FAILED) throw Error{"cannot map a file in memory: " + error_text(errno)};
}

ShmHandle SharedRegion::handle() const {
  struct stat status {};
  ::fstat(file_.get(), &status);
  return {::getpid(), file_.get(), status.st_ino};
}

}  // namespace weft::detail
