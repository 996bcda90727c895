#pragma once

#include <google/protobuf/arena.h>
#include <wire.pb.h>

#include <memory>

namespace weft::detail {

/// An envelope in an arena whose first block is used over and over, so that a usual batch allocates next to nothing.
class ReusedEnvelope {
 public:
  /// Destroys the previous envelope and returns an empty one.
  wire::Envelope& fresh() {
    arena_.Reset();
#if GOOGLE_PROTOBUF_VERSION < 5026000
    envelope_ = google::protobuf::Arena::CreateMessage<wire::Envelope>(&arena_);
#else
    envelope_ = google::protobuf::Arena::Create<wire::Envelope>(&arena_);
#endif
    return *envelope_;
  }

  [[nodiscard]] const wire::Envelope& current() const { return *envelope_; }

 private:
  static constexpr std::size_t block_size = std::size_t{1} << 20;

  std::unique_ptr<char[]> block_{new char[block_size]};  // Not zeroed, so only the pages in use are resident.
  google::protobuf::Arena arena_{block_.get(), block_size};
  wire::Envelope* envelope_ = nullptr;
};

}  // namespace weft::detail
