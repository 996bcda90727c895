#pragma once

#include <cstdint>
#include <functional>

#include "common/base/ids.hpp"
#include "common/memory/shared_pages.hpp"

namespace weft::detail::transfer {

/// A queue of pushed results in shared memory, from one worker to another of its node. It takes no lock and no system
/// call, and a writer that dies leaves no partial entry. Each end is for one thread at a time.
class PushRing {
 public:
  using Receive = std::function<void(TaskId, Bytes)>;

  /// The reader's end, which has asked for a wake-up. Throws Error.
  PushRing();
  /// The writer's end. Throws Error.
  explicit PushRing(const ShmHandle& handle);
  [[nodiscard]] ShmHandle handle() const { return region_.handle(); }

  /// Returns false if there is no room.
  [[nodiscard]] bool write(TaskId id, std::string_view value);
  /// Whether the writer must wake the reader for what it has written. It is true once for each request.
  [[nodiscard]] bool take_wakeup_request();

  [[nodiscard]] bool empty() const;
  void read_all(const Receive& receive);
  /// After a request, the reader must look at `empty` once more before it sleeps.
  void request_wakeup(bool wanted);

 private:
  struct Shared;
  [[nodiscard]] Shared& shared() const { return *static_cast<Shared*>(region_.start()); }
  void copy_in(const void* source, std::size_t size);
  void copy_out(void* target, std::size_t size);

  SharedRegion region_;
  std::uint64_t position_ = 0;   // The bytes that this end has written or read.
  std::uint64_t seen_read_ = 0;  // The writer's copy of the reader's position, which saves it a cache miss.
};

}  // namespace weft::detail::transfer
