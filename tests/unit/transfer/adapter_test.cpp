// What weft hands to UCX, checked by the stand-in for an RDMA adapter in tests/support/fake_adapter.

#include "tests/support/fake_adapter/adapter.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <future>
#include <list>
#include <thread>

#include "common/memory/shared_pages.hpp"
#include "common/net/connection.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/unit/transfer/samples.hpp"
#include "transfer/transports.hpp"
#include "transfer/ucx/ucx.hpp"

using namespace weft::detail;
using namespace weft::detail::transfer;
using namespace std::chrono_literals;

namespace {

// Bytes that weft did not allocate: those of a user's container, say. `memory` keeps them alive.
Bytes foreign(const std::shared_ptr<void>& memory, std::size_t offset, std::size_t size) {
  struct Owner final : BufferOwner {
    std::shared_ptr<void> memory;
  };
  auto* owner = new Owner;
  owner->memory = memory;
  return Bytes::owned_by(owner, static_cast<char*>(memory.get()) + offset, size);
}

std::shared_ptr<void> map(std::size_t size, int access, int flags, int file) {
  void* start = ::mmap(nullptr, size, access, flags, file, 0);
  REQUIRE(start != MAP_FAILED);
  return {start, [size](void* mapped) { ::munmap(mapped, size); }};
}

// A copy in private memory, `offset` bytes after the start of a page.
Bytes user_copy(const Bytes& bytes, std::size_t offset, int access) {
  const auto memory = map(offset + bytes.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  std::memcpy(static_cast<char*>(memory.get()) + offset, bytes.data(), bytes.size());
  REQUIRE(::mprotect(memory.get(), offset + bytes.size(), access) == 0);
  return foreign(memory, offset, bytes.size());
}

// One UCX that is both ends of every transfer, like a worker that serves values while it fetches others.
class Loopback {
 public:
  Loopback() {
    transports.choose("ucx", "127.0.0.1", {});
    adapter().peak_pinned_bytes = adapter().read_only_buffers = 0;
    loop.start_thread("network");
  }
  ~Loopback() {
    loop.stop();
    transfers.clear();
    transports.close();
  }

  static FakeAdapter& adapter() { return FakeAdapter::get(); }

  // Starts one end of the transfer with this number. The future gives its error.
  std::future<std::string> start(bool sends, std::uint64_t number, std::vector<Bytes> segments) {
    const auto outcome = std::make_shared<std::promise<std::string>>();
    Ucx& ucx = *transports.ucx();
    transfers.push_back(ucx.start({sends, ucx.address(), number << 32, std::move(segments),
                                   [outcome](const std::string& error) { outcome->set_value(error); }}));
    return outcome->get_future();
  }

  // Sends all the values at once, and checks what arrives.
  void send(const std::vector<Bytes>& values) {
    std::vector<Bytes> copies;
    std::vector<std::future<std::string>> ends;
    ends.reserve(2 * values.size());
    for (std::size_t i = 0; i < values.size(); ++i)
      ends.push_back(start(false, i, {copies.emplace_back(Bytes::uninitialized(values[i].size()))}));
    for (std::size_t i = 0; i < values.size(); ++i) ends.push_back(start(true, i, {values[i]}));
    for (auto& end : ends) {
      REQUIRE(end.wait_for(60s) == std::future_status::ready);
      REQUIRE(end.get().empty());
    }
    for (std::size_t i = 0; i < values.size(); ++i) CHECK((copies[i].view() == values[i].view()));
  }

  EventLoop loop;
  Transports transports{loop};
  std::list<std::unique_ptr<Ucx::Transfer>> transfers;
};

}  // namespace

TEST_CASE_METHOD(Loopback, "no read-only memory is handed to UCX", "[.adapter]") {
  const Bytes own = sample(9 * mebibyte + 5, 1);
  SECTION("a block in shared memory, from its maker and from a reader") {
    move_to_file(own);
    send({own, import_from_shm(export_to_shm(own).value(), own.size())});
  }
  SECTION("a user's protected memory") { send({user_copy(own, 0, PROT_READ)}); }
  SECTION("a mapped file") {
    const ScratchFolder folder;
    folder.write("values", std::string{own.view()});
    const FileDescriptor file{::open((folder.path() / "values").c_str(), O_RDONLY | O_CLOEXEC)};
    send({foreign(map(own.size(), PROT_READ, MAP_SHARED, file.get()), 0, own.size())});
  }
  CHECK(adapter().read_only_buffers == 0);
}

TEST_CASE_METHOD(Loopback, "UCX pins little, however much is sent", "[.adapter]") {
  SECTION("values that are kept") {
    std::vector<Bytes> kept;
    for (int i = 0; i < 10; ++i) send({kept.emplace_back(sample(16 * mebibyte, i))});
  }
  SECTION("many values at once") {
    std::vector<Bytes> values;
    values.reserve(16);
    for (int i = 0; i < 16; ++i) values.push_back(sample(16 * mebibyte, i));
    send(values);
  }
  // UCX merges registrations that overlap, and evicts none that is in use.
  SECTION("a long value whose chunks are not aligned") {
    send({user_copy(sample(128 * mebibyte, 1), 8, PROT_READ | PROT_WRITE)});
  }
  CHECK(adapter().peak_pinned_bytes > 0);
  CHECK(adapter().peak_pinned_bytes <= max_pinned_bytes);
}

TEST_CASE_METHOD(Loopback, "receives from many sources wait their turn, and a silent source holds none up",
                 "[.adapter]") {
  start(false, 1000, {Bytes::uninitialized(64 * mebibyte)});  // Its source never sends.
  const Bytes value = sample(2 * mebibyte, 1);                // One chunk, and so one turn.
  std::vector<std::future<std::string>> receives;
  receives.reserve(64);
  for (std::uint64_t i = 0; i < 64; ++i) receives.push_back(start(false, i, {Bytes::uninitialized(value.size())}));
  const Ucx::Transfer& last = *transfers.back();
  const Time deadline = Clock::now() + 60s;
  while (!last.is_queued() && Clock::now() < deadline) std::this_thread::sleep_for(1ms);
  CHECK(last.is_queued());
  CHECK_FALSE(transfers.front()->is_queued());
  for (std::uint64_t i = 0; i < 64; ++i) {
    start(true, i, {value});
    REQUIRE(receives[i].wait_for(60s) == std::future_status::ready);
    REQUIRE(receives[i].get().empty());
  }
  CHECK(adapter().peak_pinned_bytes <= max_pinned_bytes);
}

TEST_CASE_METHOD(Loopback, "a block that is sent while it moves into shared memory is registered again", "[.adapter]") {
  const Bytes value = sample(2 * mebibyte, 1);
  const Bytes copy = Bytes::uninitialized(value.size());
  const auto count_registrations = [&] {
    const std::uint64_t before = adapter().registrations;
    const std::future<std::string> received = start(false, 0, {copy});
    start(true, 0, {value}).wait();
    received.wait();
    return adapter().registrations - before;
  };
  static std::function<void(void*)> before_unmap;
  std::uint64_t during_move = 0;
  before_unmap = [&](void* start) {
    if (start != value.data()) return;
    adapter().before_unmap = nullptr;
    during_move = count_registrations();
  };
  adapter().before_unmap = [](void* start) { before_unmap(start); };
  std::promise<void> moved;
  transports.prepare_shared_memory({value}, [&] { moved.set_value(); });
  moved.get_future().wait();
  CHECK(during_move > 0);
  CHECK(count_registrations() == 1);  // The cached registration of `value` has the pages that it has left.
  CHECK(count_registrations() == 0);
}
