#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "worker/gpu/card.hpp"
#include "worker/gpu/driver.hpp"

namespace weft::detail::gpu {

/// Initialises CUDA and lists its devices, in its order. Throws DriverUnusable or CudaError.
[[nodiscard]] std::vector<Card> cuda_cards();

/// The card's compute mode keeps this process out. That says nothing about its health.
class CardTaken : public Error {
 public:
  using Error::Error;
};

/// Holds a card's primary context: the one that the CUDA runtime uses, so tasks' code shares our memory and streams.
class Context {
 public:
  /// Also enters it. Throws DriverUnusable, CardTaken or CudaError.
  explicit Context(std::string_view uuid);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  /// Makes it the calling thread's context, which most driver calls need.
  void enter() const noexcept;
  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] int attribute(int which) const;
  /// 80 for compute capability 8.0.
  [[nodiscard]] int architecture() const;
  [[nodiscard]] std::size_t free_bytes() const;

 private:
  int device_ = 0;
  CUctx_st* handle_ = nullptr;
};

struct DriverDeleter {
  void operator()(CUstream_st* stream) const { driver().destroy_stream(stream); }
  void operator()(CUevent_st* event) const { driver().destroy_event(event); }
  void operator()(std::byte* pinned) const { driver().free_pinned(pinned); }
};
using OwnedStream = std::unique_ptr<CUstream_st, DriverDeleter>;
using Event = std::unique_ptr<CUevent_st, DriverDeleter>;
using PinnedBytes = std::unique_ptr<std::byte, DriverDeleter>;

/// These act in the calling thread's context and throw CudaError.
[[nodiscard]] OwnedStream make_stream(unsigned flags);
[[nodiscard]] Event make_event(unsigned flags = 0);
[[nodiscard]] PinnedBytes make_pinned(std::size_t bytes);

}  // namespace weft::detail::gpu
