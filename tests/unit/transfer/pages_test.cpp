#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <thread>

#include <weft/buffer.hpp>
#include <weft/detail/uncopied.hpp>
#include <weft/error.hpp>

#include "common/memory/pages.hpp"
#include "common/memory/shared_pages.hpp"
#include "common/net/frame.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/sanitizers.hpp"
#include "tests/support/skip.hpp"
#include "tests/unit/transfer/samples.hpp"

using namespace weft::detail;

namespace {

// Starts a test with an empty page cache, since pages cached by earlier tests would distort its measurements.
struct EmptyPageCache {
  EmptyPageCache() { clear_page_cache(); }
  ~EmptyPageCache() { limit_page_cache(1024 * mebibyte); }
};

class LowerLimit {
 public:
  LowerLimit(int resource, rlim_t value) : resource_{resource} {
    ::getrlimit(resource, &before_);
    const rlimit lower{value, before_.rlim_max};
    ::setrlimit(resource, &lower);
  }
  ~LowerLimit() { ::setrlimit(resource_, &before_); }

 private:
  int resource_;
  rlimit before_{};
};

ShmHandle share(const Bytes& bytes) {
  move_to_file(bytes);
  return export_to_shm(bytes).value();
}

std::uint64_t resident() { return resident_bytes(::getpid()); }

}  // namespace

TEST_CASE_METHOD(EmptyPageCache, "bytes keep their address and content while they move into a file") {
  if (is_sanitized) return skip("ThreadSanitizer takes the remapping of a page for a write to it.");
  const std::size_t size = GENERATE(2 * mebibyte, 8 * mebibyte - 8, 8 * mebibyte, 19 * mebibyte + 1);
  const Bytes bytes = sample(size, 1);
  const char* address = bytes.data();
  CHECK_FALSE(export_to_shm(bytes));

  std::atomic<bool> moved{false};
  bool always_intact = true;
  std::thread reader{[&] {
    do always_intact &= is_sample(bytes, 1);
    while (!moved);
  }};
  const ShmHandle handle = share(bytes);
  moved = true;
  reader.join();
  CHECK(always_intact);
  CHECK(bytes.data() == address);
  CHECK(is_sample(import_from_shm(handle, size), 1));
}

TEST_CASE_METHOD(EmptyPageCache, "a process that maps shared bytes cannot change them") {
  const Bytes bytes = sample(4 * mebibyte, 1);
  const ShmHandle handle = share(bytes);
  Bytes mapped = import_from_shm(handle, bytes.size());
  CHECK(::mprotect(mapped.data(), 4096, PROT_READ | PROT_WRITE) != 0);
  const FileDescriptor again{::open(("/proc/self/fd/" + std::to_string(handle.descriptor)).c_str(), O_RDWR)};
  CHECK(::ftruncate(again.get(), 0) != 0);
  // Neither process may pass the shared bytes to a task that writes to them.
  CHECK_FALSE(mapped.exclusive());
  CHECK_FALSE(bytes.exclusive());
}

TEST_CASE_METHOD(EmptyPageCache, "shared memory is reused only once no other process maps it") {
  constexpr std::size_t size = 4 * mebibyte;
  Bytes original = sample(size, 1);
  const ShmHandle handle = share(original);
  Bytes mapped = import_from_shm(handle, size);
  original = {};

  SECTION("while a reader maps it") {
    const Bytes next = sample(size, 2);
    CHECK(is_sample(mapped, 1));
  }
  SECTION("while a second reader maps it through the first") {
    const Bytes third = import_from_shm(export_to_shm(mapped).value(), size);
    mapped = {};
    const Bytes next = sample(size, 2);
    CHECK(is_sample(third, 1));
  }
  SECTION("afterwards, when the old handle is refused") {
    mapped = {};
    const Bytes next = sample(size, 2);
    CHECK(next.exclusive());
    CHECK(export_to_shm(next).value().inode == handle.inode);
    CHECK_THROWS_WITH(import_from_shm(handle, size), ContainsSubstring("no longer holds the value"));
  }
}

TEST_CASE_METHOD(EmptyPageCache, "a forked child does not reuse what its parent still holds") {
  Bytes bytes = sample(4 * mebibyte, 1);
  move_to_file(bytes);
  const pid_t child = ::fork();
  if (child == 0) {
    bytes = {};
    ::_exit(is_sample(sample(4 * mebibyte, 2), 2) ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  CHECK(status == 0);
  CHECK(is_sample(bytes, 1));
}

TEST_CASE_METHOD(EmptyPageCache, "bytes stay private rather than pass a limit on files") {
  SECTION("ulimit -f") {
    const Bytes bytes = sample(4 * mebibyte, 1);
    const LowerLimit limit{RLIMIT_FSIZE, mebibyte};
    move_to_file(bytes);
    CHECK(is_private_mapping(bytes));
  }
  SECTION("ulimit -n") {
    const LowerLimit limit{RLIMIT_NOFILE, 40};
    std::vector<Bytes> all;
    for (int i = 0; i < 12; ++i) move_to_file(all.emplace_back(sample(2 * mebibyte, i)));
    CHECK(std::ranges::count_if(all, is_private_mapping) == 2);
    CHECK_THROWS_WITH(import_from_shm(export_to_shm(all[0]).value(), 2 * mebibyte), ContainsSubstring("ulimit -n"));
  }
}

TEST_CASE_METHOD(EmptyPageCache, "cached pages are bounded, counted and given back on demand") {
  if (is_sanitized) return skip("a sanitizer's own memory counts as resident.");
  const bool shared = GENERATE(false, true);
  const std::uint64_t before = resident();
  limit_page_cache(36 * mebibyte);
  std::vector<Bytes> all;
  all.reserve(6);
  for (int i = 0; i < 6; ++i) all.push_back(sample(16 * mebibyte, i));
  if (shared) std::ranges::for_each(all, move_to_file);
  const std::uint64_t full = resident();
  CHECK(full > before + 90 * mebibyte);
  CHECK(full < before + 120 * mebibyte);
  all.clear();
  CHECK(resident() > full - 70 * mebibyte);
  CHECK(resident() < full - 58 * mebibyte);
  clear_page_cache();
  CHECK(resident() < full - 90 * mebibyte);
}

TEST_CASE("a vector that is given away is not copied, in or out") {
  std::pair<std::vector<std::vector<long>>, std::string> given{{std::vector<long>(100'000, 7), {1, 2}},
                                                               std::string(100'000, 'x')};
  const auto expected = given;
  const long* address = given.first[0].data();
  Writer out;
  write_taking(out, std::move(given));
  const Fetched fetched{out.finish(), {}};
  CHECK(static_cast<const void*>(fetched.value.blocks.at(0).data()) == address);
  const bool intact = decode<std::pair<std::vector<std::vector<long>>, std::string>>(fetched) == expected;
  CHECK(intact);

  Reader in{fetched.value, {}};
  REQUIRE(in.count() == 2);
  const auto parameter = read_new<Holder<const std::vector<long>&>::type>(in);
  CHECK(parameter.data() == address);
  CHECK(parameter.size() == 100'000);
  CHECK(read_new<Holder<const std::vector<long>&>::type>(in).back() == 2);
}

TEST_CASE("a vector that is passed as an lvalue or by reference, is left as it was") {
  std::vector<long> kept(100'000, 7);
  Writer out;
  write_taking(out, kept);
  write_taking(out, std::tie(kept));
  CHECK(kept.size() == 100'000);
  for (const Bytes& block : out.finish().blocks) CHECK(static_cast<const void*>(block.data()) != kept.data());
}

// This test touches no page of the value. The hidden cases of e2e/faults/transfer_test.cpp really transfer such a
// value.
TEST_CASE("a value past 4 GiB keeps its size through encoding and framing") {
  constexpr std::size_t size = (std::size_t{4} << 30) + 24;
  Writer out;
  out.consuming = true;
  out(weft::Buffer<char>{size});
  Value value = out.finish();

  FrameReader reader;
  reader.limits = authenticated_limits;
  // A frame header for an empty message and one attachment.
  const std::uint64_t head[]{std::uint64_t{1} << 32, value.blocks.at(0).size()};
  std::memcpy(reader.space().data(), head, sizeof head);
  reader.filled(sizeof head);
  for (const std::size_t count : {size - 24, std::size_t{24}}) {
    REQUIRE_FALSE(reader.next());
    REQUIRE(reader.space().size() >= count);
    reader.filled(count);
  }
  value.blocks = reader.next().value().attachments;
  CHECK(decode<weft::Buffer<char>>({value, {}}, true).size() == size);
}
